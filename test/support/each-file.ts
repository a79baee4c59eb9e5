import { inject } from 'vitest';
import { isolateProcess } from './environment.js';

// Code that a test calls directly sees none of the developer's servers, and the shared MinIO if there is one.
isolateProcess(inject('servers')?.s3);
