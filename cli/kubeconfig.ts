import { httpTransport } from '../shared/clients/kube-http.ts';
import { Kube } from '../shared/clients/kube.ts';
import { openConnection } from './kubeconfig/connection.ts';
import { loadContext } from './kubeconfig/load.ts';
import { printError } from './output.ts';

export interface KubeOptions {
  /** Without it, the files in KUBECONFIG, or else ~/.kube/config. */
  kubeconfig?: string;
  context?: string;
  json?: boolean;
}

/** Reaches the cluster that kubectl would reach with the same flags and environment, as the same user. */
export async function connect(options: KubeOptions): Promise<Kube> {
  return (await openContext(options)).kube;
}

/** The same, with words for where that is. */
export async function openContext({
  kubeconfig,
  context: wanted,
}: KubeOptions): Promise<{ kube: Kube; where: string }> {
  const context = await loadContext(kubeconfig, wanted);
  const connection = await openConnection(context);
  const where = `the context ${JSON.stringify(context.name)} at ${connection.server}`;
  if (kubeconfig === undefined) printError(`Using ${where}.`);
  return { kube: new Kube(httpTransport(connection)), where };
}
