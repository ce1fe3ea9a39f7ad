// `steward cleanup` on any cluster. It plans, and loads the code that writes only for --apply.
import {
  decide,
  firstMatchingRule,
  fullReason,
  overMaxDeletes,
  type RuleFor,
} from '../functions/actions/cleanup/decide.ts';
import { CleanupRule } from '../functions/actions/cleanup/policy.ts';
import { planStripping } from '../functions/actions/cleanup/stuck.ts';
import { NAMESPACES, type Namespace } from '../shared/clients/kube-model.ts';
import type { Kube } from '../shared/clients/kube.ts';
import { check } from '../shared/policy/faults.ts';
import { parseDuration } from '../shared/time/duration.ts';
import { parseInstant } from '../shared/time/instant.ts';
import { count, list } from '../shared/words.ts';
import type { Row } from './cleanup-apply.ts';
import { connect, type KubeOptions } from './kubeconfig.ts';
import { print, printError, printJson, table, UsageError } from './output.ts';
import { flagOf } from './program.ts';
import { readAhead } from './read-ahead.ts';

interface Options extends KubeOptions {
  namespaces?: string[];
  selector?: string;
  ttl?: string;
  maxTtl?: string;
  warnFor?: string;
  maxDeletes?: number;
  allow?: string;
  backup: boolean;
  backupDir: string;
  backupSecrets?: boolean;
  deploymentTimeAnnotation?: string;
  propagationPolicy?: string;
  gracePeriod?: string;
  wait: string;
  stripFinalizers?: string;
  at?: string;
  apply?: boolean;
  dryRun?: boolean;
}

export async function cleanup(options: Options): Promise<number> {
  checkCombination(options);
  const rule = ruleFrom(options);
  const waitMs = parseDuration(options.wait);
  const at = options.at === undefined ? undefined : parseInstant(options.at);
  const kube = await connect(options);
  const ruleFor = firstMatchingRule([rule]);

  if (options.stripFinalizers !== undefined)
    return finish(kube, [await strip(kube, options.stripFinalizers, ruleFor, options)], waitMs, options);

  const namespaces = readAhead(kube.pages<Namespace>(NAMESPACES));
  const verdicts = await decide(kube, namespaces, ruleFor, at ?? Date.now(), { exactExpiries: true });
  const excess = overMaxDeletes(verdicts);
  if (excess.length > 0) {
    report(verdicts, options);
    printError(
      `Nothing was changed: ${count(excess.length, 'deletion')} are more than --max-deletes ${rule.maxDeletes} allows.`,
    );
    printError(excess.map(({ name }) => `  ${name}`).join('\n'));
    return 1;
  }
  if (!options.apply) return finish(kube, verdicts, waitMs, options);
  const { applyVerdicts } = await import('./cleanup-apply.ts');
  return finish(kube, await applyVerdicts(kube, verdicts, ruleFor, options.backupDir), waitMs, options);
}

/** Waits for any deletions, prints the report, and returns the exit status. */
async function finish(kube: Kube, rows: Row[], waitMs: number, options: Options): Promise<number> {
  if (options.apply) {
    const { awaitDeletions } = await import('./cleanup-apply.ts');
    await awaitDeletions(kube, rows, waitMs);
  }
  report(rows, options);
  return rows.some(({ failed }) => failed) ? 1 : 0;
}

/** The options that choose which namespaces expire, and when. */
const EXPIRY_OPTIONS: (keyof Options)[] = [
  'selector',
  'ttl',
  'maxTtl',
  'warnFor',
  'maxDeletes',
  'allow',
  'deploymentTimeAnnotation',
  'at',
];
const DELETION_OPTIONS: (keyof Options)[] = ['propagationPolicy', 'gracePeriod', 'backupSecrets'];

function checkCombination(options: Options): void {
  if (options.at !== undefined && options.apply)
    throw new UsageError('--at only plans. It cannot go with --apply.');
  if (options.dryRun && options.apply) throw new UsageError('Give --dry-run or --apply, not both.');
  if (options.ttl !== undefined && options.namespaces === undefined) {
    throw new UsageError('--ttl needs --namespaces, or every namespace would expire.');
  }
  if (options.maxTtl !== undefined && options.namespaces === undefined && options.selector === undefined)
    throw new UsageError(
      '--max-ttl needs --namespaces or --selector, or it would cap every annotated namespace.',
    );
  if (!options.backup && options.backupSecrets)
    throw new UsageError('--backup-secrets does not go with --no-backup, which saves nothing.');
  if (options.stripFinalizers === undefined) return;
  const unused = [...EXPIRY_OPTIONS, ...DELETION_OPTIONS].find((key) => options[key] !== undefined);
  if (unused)
    throw new UsageError(
      `${flagOf(unused)} does not go with --strip-finalizers, whose one namespace is already being deleted.`,
    );
}

/** The flags are a policy rule, and are checked as one. */
function ruleFrom(options: Options): CleanupRule {
  const { selector, ttl, warnFor, maxDeletes, backup, backupSecrets, deploymentTimeAnnotation, gracePeriod } =
    options;
  const { value, faults } = check(CleanupRule, {
    id: 'cli',
    group: 'cli',
    namespaces: options.namespaces ?? ['*'],
    allow: options.allow?.split(',').map((each) => each.trim().toLowerCase()),
    selector,
    ttl,
    maxTtl: options.maxTtl,
    warnFor,
    maxDeletes,
    backup,
    backupSecrets,
    deploymentTimeAnnotation,
    gracePeriod,
    propagationPolicy: options.propagationPolicy?.toLowerCase().replace(/^./, (first) => first.toUpperCase()),
  });
  if (value) return value;
  throw new UsageError(
    faults.map(({ path, message }) => `${flagOf(String(path[0]))}: ${message}`).join('\n'),
  );
}

async function strip(kube: Kube, name: string, ruleFor: RuleFor, { apply }: Options): Promise<Row> {
  const stripping = await planStripping(kube, name);
  if (!ruleFor(stripping.metadata))
    throw new UsageError(`--namespaces and --selector do not select ${name}.`);
  const about = { name, metadata: stripping.metadata };
  if (stripping.targets.length === 0)
    return {
      ...about,
      decision: 'terminating',
      failed: true,
      reason: 'No finalizer that steward can see holds it.',
    };
  const what = `the finalizers of ${list(stripping.targets, 20)}. What they would have cleaned up is left behind.`;
  if (!apply) return { ...about, decision: 'terminating', reason: `--apply would strip ${what}` };
  await stripping.strip(kube);
  return { ...about, decision: 'delete', reason: `Stripped ${what}` };
}

function report(rows: Row[], { json, apply }: Options): void {
  const namespaces = rows.map((row) => ({
    name: row.name,
    decision: row.decision,
    keptBecause: row.keptBecause,
    reason: fullReason(row),
  }));
  if (json) {
    printJson({ namespaces });
    return;
  }
  if (rows.length === 0) print('No namespace is selected.');
  else
    print(
      table([
        ['NAME', 'DECISION', 'REASON'],
        ...namespaces.map(({ name, decision, reason }) => [name, decision, reason]),
      ]),
    );
  if (!apply) printError('This is a plan, and nothing was changed. --apply carries it out.');
  else if (rows.some(({ decision }) => decision === 'warn'))
    printError('Run this again when the warnings have run out.');
}
