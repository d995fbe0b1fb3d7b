// Test files share a process, so that its libraries are loaded once. What a file changed in it ends with the file.
import { afterAll, vi } from 'vitest';

afterAll(() => {
  vi.restoreAllMocks().unstubAllEnvs().unstubAllGlobals();
});
