// Keeps a restore from putting a namespace, with its Secrets, into a cluster that nobody meant.
import { clusterUid, type Origin } from '../functions/actions/cleanup/backup/origin.ts';
import type { Kube } from '../shared/clients/kube.ts';
import { openContext, type KubeOptions } from './kubeconfig.ts';
import { printError, singleLine, UsageError } from './output.ts';

export interface DestinationOptions extends KubeOptions {
  allowOtherCluster?: boolean;
}

const TO_ALLOW = 'name it with --context and give --allow-other-cluster';

/** Connects to the backup's own cluster, or to another that the user has chosen in so many words. */
export async function connectToDestination(origin: Origin, options: DestinationOptions): Promise<Kube> {
  requireChoice(origin, options);
  const { kube, where } = await openContext(options);
  if (origin.uid === undefined) {
    printError(`The backup does not say which cluster it is from. Its destination is ${where}.`);
    return kube;
  }
  const uid = await clusterUid(kube);
  if (uid === origin.uid) return kube;

  const finding =
    uid === undefined
      ? `you may not get the namespace kube-system, which would show whether that is ${where}`
      : `${where} is another cluster`;
  const mismatch = singleLine(`The backup is from ${describeOrigin(origin)}, and ${finding}.`);
  if (!options.allowOtherCluster)
    refuse(`${mismatch} Choose its own cluster with --context. To restore into any other, ${TO_ALLOW}.`);
  printError(mismatch);
  return kube;
}

/** The refusals that need no cluster. */
function requireChoice({ uid, isSimulated }: Origin, options: DestinationOptions): void {
  const isNamed = Boolean(options.context) || options.kubeconfig !== undefined;
  if (options.allowOtherCluster && !isNamed)
    refuse('--allow-other-cluster needs --context or --kubeconfig, to say which cluster.');
  if (isSimulated && !options.allowOtherCluster)
    refuse(
      `The backup is from a sandbox, and nothing can be restored into one. To try a restore on a scratch cluster, ${TO_ALLOW}.`,
    );
  if (uid === undefined && !isNamed)
    refuse('The backup does not say which cluster it is from. Name one with --context or --kubeconfig.');
}

function describeOrigin({ uid, cluster, isSimulated }: Origin): string {
  if (isSimulated) return 'a sandbox';
  return cluster ?? `a cluster whose kube-system has the UID ${uid ?? ''}`;
}

function refuse(reason: string): never {
  throw new UsageError(`${reason} Nothing was changed.`);
}
