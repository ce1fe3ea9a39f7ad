import { PROTECT } from '../functions/actions/cleanup/expiry.ts';
import { openBackup, type BackupFile } from '../functions/actions/cleanup/restore/backup-file.ts';
import { dryRunRestore, type DryRunReport } from '../functions/actions/cleanup/restore/dry-run.ts';
import type { Report } from '../functions/actions/cleanup/restore/report.ts';
import { restoreBackup } from '../functions/actions/cleanup/restore/restore.ts';
import { readBackup } from '../shared/clients/backups.ts';
import { describeCommand, suggestCommand } from '../shared/commands.ts';
import { readSettings } from '../shared/settings.ts';
import { parseDuration } from '../shared/time/duration.ts';
import { count, messageOf, oneLine, ParseError } from '../shared/words.ts';
import { print, printError, printJson, UsageError } from './output.ts';
import { connectToDestination, type DestinationOptions } from './restore-destination.ts';

interface Options extends DestinationOptions {
  dryRun?: boolean;
  wait: string;
  allowEdited?: boolean;
}

/** The name of an unfinished backup in format 1. That format has no end marker, so only the name shows it. */
const FORMAT_1_DRAFT = /\.yaml\.[0-9a-f-]{36}$/;

export async function restore(place: string, options: Options): Promise<number> {
  const waitMs = parseDuration(options.wait);
  await using backup = await open(place, options);
  const kube = await connectToDestination(backup.namespace.notes.origin ?? {}, options);
  if (options.dryRun) {
    const report = await dryRunRestore(kube, backup);
    if (options.json) printJson(report);
    else printDryRun(report);
    return printProblems(report);
  }

  const report = await restoreBackup(kube, backup, { waitMs });
  if (options.json) printJson(report);
  else printReport(report, backup, options);
  const exitCode = printProblems(report);
  if (exitCode !== 0)
    printError('Put that right and run this again. It overwrites nothing, and reads all back.');
  return exitCode;
}

async function open(place: string, options: Options): Promise<BackupFile> {
  const bytes = readBackup(place, readSettings(process.env));
  const backup = await openBackup(bytes, options).catch((error: unknown) => {
    if (error instanceof ParseError) throw new UsageError(`${error.message} Nothing was changed.`);
    throw new UsageError(`The backup ${place} cannot be read (${messageOf(error)}).`);
  });
  if (backup.format > 1 || !FORMAT_1_DRAFT.test(place)) return backup;
  await backup[Symbol.asyncDispose]();
  throw new UsageError(
    'This is the draft of a backup that was never finished. Restore the file that ends in .yaml.',
  );
}

function printReport(report: Report, backup: BackupFile, options: Options): void {
  const { namespace, restored, failed, workloads } = report;
  const objects = count(backup.objects.length, 'object');
  const verdict =
    failed.length === 0
      ? `Restored namespace ${namespace}, and read back its ${objects}.`
      : `Namespace ${namespace} is not fully restored. Of its ${objects}, ${restored.length} came back whole.`;
  print(verdict, failed.length === 0 ? 'green' : 'red');
  const withAllPods = workloads.filter(({ created, wanted }) => created >= Math.max(1, wanted));
  for (const { object, created, ready } of withAllPods)
    print(oneLine(`${object} has ${count(created, 'Pod')}, ${ready} ready so far.`));
  printNotes(report);
  const unprotect = suggestCommand(
    'let it expire again',
    'kubectl',
    'annotate',
    'namespace',
    namespace,
    `${PROTECT}-`,
    ...clusterFlags(options),
  );
  if (report.protected) print(`It is protected. ${describeCommand(unprotect)}`);
}

/** Without them, kubectl would go to the current context. */
function clusterFlags({ kubeconfig, context }: Options): string[] {
  const flags: string[] = [];
  if (kubeconfig) flags.push(`--kubeconfig=${kubeconfig}`);
  if (context) flags.push(`--context=${context}`);
  return flags;
}

function printDryRun(report: DryRunReport): void {
  const { namespace, toCreate, restored } = report;
  print(
    `The backup has been read to its end. A restore would create ${count(toCreate.length, 'object')} in ${namespace}.`,
  );
  for (const object of toCreate) print(`  ${oneLine(object)}`);
  if (restored.length > 0) print(`Already there, as saved: ${count(restored.length, 'object')}.`);
  printNotes(report);
  print(
    'This was a dry run, and nothing was changed. Admission and quotas were not asked about the objects.',
  );
}

function printNotes({ notes, notSaved }: Report): void {
  for (const note of notes) print(oneLine(note));
  for (const sentence of notSaved) print(oneLine(sentence), 'yellow');
  print('The contents of volumes are never in a backup.');
}

/** Returns the exit status. */
function printProblems({ failed }: Report): number {
  if (failed.length > 0) printError(`\n${count(failed.length, 'problem')}:`);
  for (const { object, problem, reason } of failed) {
    const verdict = problem === 'missing' ? ' is missing.' : ':';
    printError(`  - ${oneLine(`${object}${verdict} ${reason}`)}`);
  }
  return failed.length > 0 ? 1 : 0;
}
