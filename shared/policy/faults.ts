import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { list, quote, sentence, suggest } from '../words.ts';

export type Path = PropertyKey[];

export interface Fault {
  path: Path;
  message: string;
}

const EXPECTED: Record<string, string> = {
  array: 'a list',
  boolean: 'true or false',
  int: 'a whole number',
  number: 'a number',
  object: 'a mapping',
  record: 'a mapping',
  string: 'text',
};

export function pathText(path: Path): string {
  return toDotPath(path);
}

export function valueAt(data: unknown, path: Path): unknown {
  return path.reduce<unknown>((value, key) => (value as Record<PropertyKey, unknown> | null)?.[key], data);
}

/** Sets the value at a path, whose parent must exist. */
export function replaceAt(data: unknown, path: Path, value: unknown): void {
  const parent = valueAt(data, path.slice(0, -1)) as Record<PropertyKey, unknown>;
  parent[path.at(-1) ?? ''] = value;
}

/** The paths in the data that fit a template, in which `*` stands for every entry. */
export function pathsMatching(data: unknown, [head, ...rest]: string[], path: Path = []): Path[] {
  if (head === undefined) return data === undefined ? [] : [path];
  const keys = head === '*' ? keysOf(data) : [head];
  return keys.flatMap((key) => pathsMatching(valueAt(data, [key]), rest, [...path, key]));
}

export function keysOf(value: unknown): PropertyKey[] {
  if (Array.isArray(value)) return [...value.keys()];
  return typeof value === 'object' && value !== null ? Object.keys(value) : [];
}

/** Validates data against a schema, and describes each fault for the person who typed it. */
export function check<T>(schema: z.ZodType<T>, data: unknown) {
  const result = schema.safeParse(data, { error: explain });
  const issues = result.error?.issues ?? [];
  return { value: result.data, faults: issues.flatMap(faultsOf), issues };
}

function faultsOf(issue: z.core.$ZodIssue): Fault[] {
  if (issue.code === 'unrecognized_keys') {
    // `explain` put the valid keys in the message.
    const known = issue.message.split(' ').filter(Boolean);
    return issue.keys.map((key) => ({
      path: [...issue.path, key],
      message: `Unknown key. ${adviseOnKey(key, known)}`,
    }));
  }
  const keyMessage = issue.code === 'invalid_key' ? issue.issues[0]?.message : undefined;
  return [{ path: issue.path, message: sentence(keyMessage ?? issue.message) }];
}

/** `known` has the valid keys, and those one level down as `OUTER.INNER`. */
function adviseOnKey(key: string, known: string[]): string {
  const nested = known.filter((each) => each.endsWith(`.${key}`));
  if (nested.length > 0) return `It belongs one level down, as ${nested.join(' or ')}.`;
  return suggest(
    key,
    known.filter((each) => !each.includes('.')),
  );
}

/** The keys of a mapping's schema. Any other schema has none. */
function shapeOf(schema: unknown): z.ZodRawShape {
  if (schema instanceof z.ZodObject) return schema.shape;
  const isWrapper =
    schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return isWrapper ? shapeOf(schema.unwrap()) : {};
}

function keysTwoDeep(schema: unknown): string[] {
  return Object.entries(shapeOf(schema)).flatMap(([key, inner]) => [
    key,
    ...Object.keys(shapeOf(inner)).map((innerKey) => `${key}.${innerKey}`),
  ]);
}

/** The allowed values, if the issue is that a value is not one of them. */
export function choicesOf(issue: z.core.$ZodIssue | z.core.$ZodRawIssue): unknown[] | undefined {
  if (issue.code === 'invalid_value') return issue.values;
  if (issue.code === 'invalid_union' && 'options' in issue) return issue.options as unknown[];
  return undefined;
}

/** Our own message for an issue. Undefined keeps zod's. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  const choices = choicesOf(issue)?.map(String);
  if (choices) {
    const given =
      issue.code === 'invalid_union' ? valueAt(issue.input, [issue.discriminator ?? '']) : issue.input;
    if (given === undefined) return `Missing. Choose from: ${choices.join(', ')}`;
    const hint = suggest(typeof given === 'string' ? given : '', choices);
    return `${quote(given)} is not known. ${hint}`;
  }
  switch (issue.code) {
    case 'unrecognized_keys':
      // The schema is available only here, so the message passes its valid keys on to `faultsOf`.
      return ` ${keysTwoDeep(issue.inst).join(' ')}`;
    case 'invalid_type': {
      const expected = EXPECTED[issue.expected] ?? issue.expected;
      if (issue.input === undefined) return `Missing. Give ${expected}`;
      const problem = `Must be ${expected}, not ${issue.input === null ? 'empty' : quote(issue.input)}`;
      const keys = Object.keys(shapeOf(issue.inst));
      return keys.length > 0 ? `${problem}. Its keys are: ${list(keys, 20)}` : problem;
    }
    case 'too_small':
      if (issue.origin === 'array' || issue.origin === 'string') return 'Must not be empty';
      return `Must be at least ${issue.minimum}, not ${quote(issue.input)}`;
    case 'too_big':
      if (issue.origin !== 'number') return undefined;
      return `Must be at most ${issue.maximum}, not ${quote(issue.input)}`;
    default:
      return undefined;
  }
}
