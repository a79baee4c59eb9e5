// For TypeScript compiled to CommonJS, which under `module: node16` refuses to import an ES module's types.
import type * as client from '../dist/client/http.js' with { 'resolution-mode': 'import' };

export type * from '../dist/client/http.js' with { 'resolution-mode': 'import' };
export declare const createClient: typeof client.createClient;
export declare const CounterError: typeof client.CounterError;
export type CounterError = client.CounterError;
