// Which cluster a backup was taken from, so that a restore can tell it from any other.
import * as z from 'zod';
import { isKind } from '../../../../shared/clients/errors.ts';
import { NAMESPACES, type Namespace } from '../../../../shared/clients/kube-model.ts';
import type { Kube } from '../../../../shared/clients/kube.ts';

export const Origin = z.object({
  /** See `clusterUid`. */
  uid: z.string().optional(),
  /** `PROJECT/LOCATION/NAME`, for people. A cleanup through a kubeconfig does not know it. */
  cluster: z.string().optional(),
  /** A sandbox made the backup. Its cluster can have the name of a real one. */
  isSimulated: z.boolean().optional(),
});
export type Origin = z.output<typeof Origin>;

/**
 * The UID of `kube-system`, if the caller may read it. That namespace cannot be deleted,
 * so its UID outlasts any change of the cluster's address or certificate authority.
 */
export async function clusterUid(kube: Kube): Promise<string | undefined> {
  try {
    return (await kube.find<Namespace>(`${NAMESPACES}/kube-system`))?.metadata.uid;
  } catch (error) {
    if (isKind(error, 'denied')) return undefined;
    throw error;
  }
}
