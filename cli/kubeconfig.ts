import type { KubeConfig } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse } from 'yaml';
import { emptyKubeConfig, httpTransport } from '../shared/clients/kube-http.ts';
import { Kube } from '../shared/clients/kube.ts';
import { messageOf, quote, suggest } from '../shared/words.ts';
import { UsageError } from './output.ts';

export interface KubeOptions {
  kubeconfig: string;
  context?: string;
  json?: boolean;
}

export async function connect({ kubeconfig, context }: KubeOptions): Promise<Kube> {
  const config = await emptyKubeConfig();
  try {
    config.loadFromFile(kubeconfig);
    if (context) config.setCurrentContext(context);
    followKubectl(config, kubeconfig);
  } catch (error) {
    // Past its first line, a YAML error quotes the file, which holds credentials.
    throw new UsageError(
      `The kubeconfig ${kubeconfig} cannot be read (${messageOf(error).split('\n')[0] ?? ''}).`,
    );
  }
  if (!config.getCurrentCluster()) {
    const hint = suggest(
      context ?? '',
      config.getContexts().map(({ name }) => name),
    );
    throw new UsageError(
      `${kubeconfig} has no usable ${context ? `context ${quote(context)}` : 'current context; give --context'}. ${hint}`,
    );
  }
  return new Kube(httpTransport(() => Promise.resolve(config)));
}

/** The library passes over `tokenFile`, and looks for a plugin's relative path in the working folder. */
function followKubectl(config: KubeConfig, file: string): void {
  const user = config.getCurrentUser();
  if (!user) return;
  const beside = (path: string) => resolve(dirname(file), path);
  const { users } = parse(readFileSync(file, 'utf8'), { logLevel: 'error' }) as {
    users: { name: string; user?: { tokenFile?: string } }[];
  };
  const tokenFile = users.find(({ name }) => name === user.name)?.user?.tokenFile;
  if (tokenFile) Object.assign(user, { token: readFileSync(beside(tokenFile), 'utf8').trim() });
  const exec = user.exec as { command?: string } | undefined;
  if (exec?.command?.includes('/')) exec.command = beside(exec.command);
}
