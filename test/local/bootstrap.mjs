// Installs what `npm start`, `npm test` and `npm run bench` lack, so that each works alone in a fresh clone.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = new URL('../../', import.meta.url);
const exists = (path) => existsSync(new URL(path, root));
const readJson = (path) => JSON.parse(readFileSync(new URL(path, root), 'utf8'));

function lacksPackages() {
  const { packages } = readJson('package-lock.json');
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies }).some((name) => {
    const manifest = `node_modules/${name}/package.json`;
    return !exists(manifest) || readJson(manifest).version !== packages[`node_modules/${name}`].version;
  });
}

function installPackages() {
  const command = exists('node_modules') ? 'install' : 'ci';
  console.error(`Installing npm packages (npm ${command})`);
  // npm's output goes to stderr, which keeps stdout clean for --json.
  const options = { cwd: fileURLToPath(root), stdio: ['ignore', 2, 2] };
  const { status } = spawnSync('npm', [command, '--include=dev', '--no-audit', '--no-fund'], options);
  if (status !== 0) throw new Error(`"npm ${command}" failed. Mend what it reports above, then run this again.`);
}

/** As the product does it. Its source is TypeScript, which can be loaded once the packages are there. */
async function installBinaries() {
  const { tsImport } = await import('tsx/esm/api');
  const { findBinaries } = await tsImport('../../lib/simulate/control-plane/binaries.ts', import.meta.url);
  await findBinaries({ onProgress: (text) => console.error(text) });
}

try {
  const [major, minor] = process.versions.node.split('.').map(Number);
  if (major < 20 || (major === 20 && minor < 19)) {
    throw new Error(`This is Node ${process.versions.node}. Install Node 20.19 or later.`);
  }
  if (process.platform === 'win32') throw new Error('The local control planes need Linux or macOS. Use WSL.');
  if (lacksPackages()) installPackages();
  if (!process.argv.includes('--packages-only')) await installBinaries();
} catch (error) {
  console.error(error.message);
  process.exit(2);
}
