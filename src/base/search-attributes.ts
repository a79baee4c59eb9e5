// The Keyword search attributes by which the Temporal UI finds jobs. Workflows set them, and local servers add them.
export const BUCKET_ATTRIBUTE = 'StocktakeBucket';
export const STATE_ATTRIBUTE = 'StocktakeState';
export const SEARCH_ATTRIBUTES = [BUCKET_ATTRIBUTE, STATE_ATTRIBUTE];
