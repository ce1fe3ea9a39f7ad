// A backup is a YAML stream: the Namespace, then its objects, then a comment that marks the end.
// What only `steward restore` can use is in comments, where `kubectl apply -f` passes over it.
import { createHash } from 'node:crypto';
import { Document, visit } from 'yaml';
import * as z from 'zod';
import { CallError } from '../../../../shared/clients/errors.ts';
import type { Metadata } from '../../../../shared/clients/kube-model.ts';
import { canonicalJson } from '../../../../shared/digest.ts';
import { Origin } from './origin.ts';

/** Format 1 has no notes and no end marker. */
export const FORMAT = 2;

/** kubectl reads YAML 1.1, where an unquoted `on` or `no` is a boolean. */
export const YAML_OPTIONS = { version: '1.1', schema: 'core', merge: false } as const;

/** A restore reads no object past these limits, so a backup writes none. */
export const MAX_DEPTH = 200;
export const MAX_DOCUMENT_LENGTH = 16 * 2 ** 20;

/** An object as it is sent to the API server. */
export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: Partial<Metadata> & { name: string };
  spec?: Record<string, unknown> | undefined;
  [field: string]: unknown;
}

/** `ConfigMap settings` */
export function titleOf({ kind, metadata }: Manifest): string {
  return `${kind} ${metadata.name}`;
}

export const ApiVersion = z.string().regex(/^([a-z0-9][a-z0-9.-]*\/)?[a-z0-9][a-z0-9-]*$/i);

/** An owner reference without its UID. With the old UID, Kubernetes would delete the restored object. */
const Owner = z.object({
  apiVersion: ApiVersion,
  kind: z.string(),
  name: z.string(),
  controller: z.boolean().optional(),
  blockOwnerDeletion: z.boolean().optional(),
});
export type Owner = z.output<typeof Owner>;

/** What a restore has to know about an object, beyond its manifest. */
export const Notes = z.object({
  owners: z.array(Owner).optional(),
  /** A claim that was bound to a retained volume: the UID that the volume remembers. */
  claimUid: z.string().optional(),
  /** A workload that had fewer Pods than it asked for: how many. */
  pods: z.int().min(0).optional(),
  /** A StatefulSet that was partly updated: the revision of the Pods below its partition. */
  earlierRevision: z.string().optional(),
  /** The Namespace: the cluster that it was in. */
  origin: Origin.optional(),
  /** The Namespace: its Secrets were left out on request. */
  withoutSecrets: z.boolean().optional(),
  /** The Namespace: the claims whose volumes were destroyed with it. */
  destroyedVolumes: z.array(z.string()).optional(),
  /** The Namespace: the VolumeSnapshots that were destroyed with it. */
  destroyedSnapshots: z.array(z.string()).optional(),
});
export type Notes = z.output<typeof Notes>;

export interface SavedObject {
  manifest: Manifest;
  notes: Notes;
}

export const NOTES_PREFIX = '# steward: ';
export const END_MARKER = /^# End of the backup\. Documents: (\d+)\. SHA-256: ([0-9a-f]{64})\s*$/;

export function endMarker({ documents, sum }: { documents: number; sum: string }): string {
  return `# End of the backup. Documents: ${documents}. SHA-256: ${sum}\n`;
}

/**
 * The SHA-256 of `[namespace, [objects]]` as JSON with sorted keys, each with its notes if it has any.
 * It covers values and not bytes, so a backup that was saved again with other line ends still matches.
 */
export class Checksum {
  readonly #hash = createHash('sha256');
  #documents = 0;

  add({ manifest, notes }: SavedObject): void {
    const json = canonicalJson(isEmpty(notes) ? manifest : [manifest, notes]);
    this.#hash.update(this.#punctuationBeforeNext()).update(json);
    this.#documents++;
  }

  #punctuationBeforeNext(): string {
    if (this.#documents === 0) return '[';
    return this.#documents === 1 ? ',[' : ',';
  }

  finish(): { documents: number; sum: string } {
    const after = this.#documents > 1 ? ']]' : ',[]]';
    return { documents: this.#documents, sum: this.#hash.update(after).digest('hex') };
  }
}

function isEmpty(notes: Notes): boolean {
  return JSON.stringify(notes) === '{}';
}

/** YAML readers disagree on all but plain words and JSON's strings, so nothing else is written. */
export function toDocument({ manifest, notes }: SavedObject): string {
  const tooLarge = (how: string) =>
    new CallError('terminal', `No complete backup can be made. ${titleOf(manifest)} ${how}.`);
  if (isTooDeep(manifest)) throw tooLarge(`is nested more than ${MAX_DEPTH} levels deep`);
  const document = new Document(manifest, {
    ...YAML_OPTIONS,
    compat: 'yaml-1.1',
    aliasDuplicateObjects: false,
  });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && !/^[a-z][\w./-]*$/i.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  const yaml = document.toString({ lineWidth: 0, doubleQuotedAsJSON: true, directives: false });
  const comment = isEmpty(notes) ? '' : `${NOTES_PREFIX}${JSON.stringify(notes)}\n`;
  const text = escapeWhatYamlForbids(`---\n${comment}${yaml}`);
  if (text.length > MAX_DOCUMENT_LENGTH / 2) throw tooLarge('takes more than 8 MiB as YAML');
  return text;
}

/** JSON leaves these characters as they are, and YAML refuses them or takes them for line ends. */
function escapeWhatYamlForbids(text: string): string {
  return text.replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth >= MAX_DEPTH || Object.values(value).some((each) => isTooDeep(each, depth + 1));
}
