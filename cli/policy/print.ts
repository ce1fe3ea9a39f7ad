import type { Application, ClusterChange } from '../../shared/policy/difference/clusters.ts';
import type { KeyChange } from '../../shared/policy/difference/keys.ts';
import type { PolicyDifference } from '../../shared/policy/difference/policies.ts';
import type { RightChange } from '../../shared/policy/difference/rights.ts';
import { clip, list } from '../../shared/words.ts';
import type { Clock } from '../fleet/clock.ts';
import { printDifference, styleOf } from '../fleet/plan-difference.ts';
import { print, singleLine } from '../output.ts';
import type { Comparison } from './compare.ts';

const LONGEST_VALUE = 500;
const MOST_NAMES = 30;

const HEADLINES = {
  deployment: 'Compared with the policy in force.',
  secret: 'Compared with the published policy.',
  file: 'Compared with the older file, which need not be the policy in force.',
  nothing: 'Compared with an empty policy.',
};

export function printComparison({ comparedWith, difference, notShown }: Comparison, clock: Clock): void {
  const { forecasts, gaps } = difference;
  print(HEADLINES[comparedWith]);
  const isWhole = gaps.length === 0;
  printPolicyDifference(difference, { isWhole });
  print('\nForecast', 'bold');
  printDifference(forecasts.before, forecasts.after, clock, { isWhole });

  const missing = [...notShown, ...gaps];
  if (missing.length > 0) print('\nNot checked or not shown', 'bold');
  for (const text of missing) print(`! ${singleLine(text)}`, 'yellow');
  print('');
}

/** `isWhole` says that the whole fleet could be read. */
export function printPolicyDifference(
  { keys, rights, clusters }: PolicyDifference,
  { isWhole }: { isWhole: boolean },
): void {
  printSection('Keys', keys.map(describeKey), 'None changes.');
  printSection('Rights', rights.map(describeRight), 'None changes.');
  const noCluster = isWhole
    ? 'No cluster changes its groups or rules.'
    : 'No change shows in what could be read.';
  printSection('Clusters', clusterLines(clusters), noCluster);
}

function printSection(title: string, lines: string[], ifNone: string): void {
  print(`\n${title}`, 'bold');
  if (lines.length === 0) print(ifNone);
  for (const line of lines) print(line, styleOf(line));
}

function describeKey({ key, before, after }: KeyChange): string {
  const [old, next] = [before, after].map((value) => value && clip(value, LONGEST_VALUE));
  if (old === undefined) return singleLine(`+ ${key}: ${next ?? ''}`);
  if (next === undefined) return singleLine(`- ${key}: ${old}`);
  return singleLine(`~ ${key}: ${old} becomes ${next}`);
}

function describeRight({ change, who, right, actions, group, namespaces }: RightChange): string {
  const what = actions.length > 0 ? `${right} for ${actions.join(', ')}` : right;
  const clusters = group === undefined ? 'the whole fleet' : `group ${group}`;
  const where = namespaces ? `namespaces ${namespaces.join(', ')} in ${clusters}` : clusters;
  return change === 'gained' ? `+ ${who} gains ${what} on ${where}` : `- ${who} loses ${what} on ${where}`;
}

/** Clusters that change in the same way are named together. */
function clusterLines(changes: ClusterChange[]): string[] {
  const alike = Map.groupBy(changes, (change) => linesOf(change).join('\n'));
  return [...alike].flatMap(([lines, clusters]) => {
    const names = clusters.map(({ cluster }) => cluster);
    return [list(names, MOST_NAMES), ...lines.split('\n')];
  });
}

function linesOf({ groups: { before, after }, rules }: ClusterChange): string[] {
  const lines = [
    ...after.filter((group) => !before.includes(group)).map((group) => `+ joins group ${group}`),
    ...before.filter((group) => !after.includes(group)).map((group) => `- leaves group ${group}`),
  ];
  if (after.length === 0)
    lines.push('- leaves the policy, so steward only puts back what it has changed there');
  return [...lines, ...rules.map(describeRule)];
}

function describeRule({ rule, before, after }: ClusterChange['rules'][number]): string {
  const [old, next] = [before, after].map((each) => each && describeApplication(each));
  if (old === undefined) return `+ rule ${rule} applies: ${next ?? ''}`;
  if (next === undefined) return `- rule ${rule} no longer applies: ${old}`;
  if (old === next) return `~ rule ${rule} applies with its new keys: ${next}`;
  return `~ rule ${rule}: ${old} becomes ${next}`;
}

function describeApplication({ mode, pools }: Application): string {
  return pools ? `${mode} (pools: ${pools.join(', ') || 'none'})` : mode;
}
