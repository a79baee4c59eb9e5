// The entry point of the workflow bundle.
export {};
