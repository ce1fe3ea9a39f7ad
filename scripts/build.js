// Bundles the functions and the CLI into dist. Finding and linking hundreds of small modules would be much of each start.
// It is plain JavaScript, as `npm install` may run it on an older Node.
import { build } from 'esbuild';
import { rmSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(import.meta.dirname, '..');

/** An `import` of it would also load Node's fetch client, which takes a third as long as an empty function's start. */
const requireHttp = {
  name: 'require-http',
  setup(build) {
    build.onResolve({ filter: /^node:http$/ }, () => ({ path: 'http', namespace: 'builtin' }));
    build.onLoad({ filter: /./, namespace: 'builtin' }, () => ({
      contents: "module.exports = process.getBuiltinModule('node:http');",
    }));
  },
};

rmSync(join(ROOT, 'dist'), { recursive: true, force: true });
for (const [folder, entry] of Object.entries({ functions: 'index.ts', cli: 'main.ts' })) {
  await build({
    absWorkingDir: ROOT,
    entryPoints: [`${folder}/${entry}`],
    outdir: `dist/${folder}`,
    // Google's clients read files beside their code, and lmdb has a native module.
    external: ['@google-cloud/*', '@grpc/*', 'google-auth-library', 'lmdb'],
    // The CommonJS libraries in a bundle require Node's own modules.
    banner: { js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);" },
    plugins: [requireHttp],
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node24',
  });
}
