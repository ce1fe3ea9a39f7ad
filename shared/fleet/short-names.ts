// A cluster's short name is its NAME alone, or that after its project or location, as in `acme-dev/dev-eu`.
import { clusterId, parseClusterName } from '../clients/names.ts';
import { list, ParseError, quote, suggest } from '../words.ts';

const MOST_LISTED = 10;

/** Whether it takes the fleet's listing to know which cluster is meant. Every full form has an underscore or two slashes. */
export function isShortName(typed: string): boolean {
  return !typed.includes('_') && typed.split('/').length <= 2;
}

/** Those of `ids` that the text names, in any of a cluster's short or full forms. */
export function clustersNamed(typed: string, ids: readonly string[]): string[] {
  if (isShortName(typed)) return ids.filter((id) => shortNamesOf(id).includes(typed.trim().toLowerCase()));
  const id = clusterId(parseClusterName(typed));
  return ids.filter((each) => each === id);
}

/** The same for a filter. Text that is no cluster's name matches nothing, and is no error. */
export function findClusters<Named extends { id: string }>(
  clusters: readonly Named[],
  typed: string,
): Named[] {
  try {
    return clusters.filter(({ id }) => clustersNamed(typed, [id]).length > 0);
  } catch (error) {
    if (error instanceof ParseError) return [];
    throw error;
  }
}

/** The name is well formed, but no cluster has it. */
export class UnknownCluster extends ParseError {}

/**
 * The ID of the one cluster that the text names. Otherwise it throws a `ParseError` that says which clusters match.
 * A full name needs no listing, so it may name a cluster that is gone.
 * `gaps` is what could not be listed. A name may be taken there too, so no short name is known to be unique then.
 */
export function resolveCluster(typed: string, ids: readonly string[], gaps: readonly string[] = []): string {
  if (!isShortName(typed)) return clusterId(parseClusterName(typed));
  const matches = clustersNamed(typed, ids);
  const [match] = matches;
  if (matches.length > 1)
    throw new ParseError(
      `${quote(typed)} is the name of ${matches.length} clusters: ${list(matches, MOST_LISTED)}. Write one of those.`,
    );
  if (gaps.length > 0)
    throw new ParseError(
      `Part of the fleet could not be listed, so write ${quote(typed)} in full, as ${match ?? 'PROJECT/LOCATION/NAME'}. ${list(gaps, 3)}`,
    );
  if (!match)
    throw new UnknownCluster(`No cluster is named ${quote(typed)}. ${suggest(typed, shortestNames(ids))}`);
  return match;
}

/** For each cluster, the shortest name that means no other. */
export function shortestNames(ids: readonly string[]): string[] {
  const uses = Map.groupBy(ids.flatMap(shortNamesOf), (name) => name);
  return ids.map((id) => shortNamesOf(id).find((name) => uses.get(name)?.length === 1) ?? id);
}

function shortNamesOf(id: string): string[] {
  const [project, location, name = ''] = id.split('/');
  return [name, `${project}/${name}`, `${location}/${name}`];
}
