// The sandbox that `--sandbox` and `--fleet` stand for.
import { ACME_FLEET, ACME_POLICY } from '../../sandbox/acme.ts';
import { projectNumberFor, type FleetSpec } from '../../sandbox/fleet.ts';
import { Sandbox } from '../../sandbox/sandbox.ts';
import type { World } from '../../sandbox/world.ts';
import { Gke } from '../../shared/clients/gke.ts';
import { list } from '../../shared/words.ts';
import { clockOf } from '../fleet/clock.ts';
import { starterPolicy } from '../fleet/starter.ts';
import { unplacedCaveats } from './caveats.ts';
import { printCaveats, readFleet } from './read.ts';

/** The fleet in the file, or else the built-in one. */
export async function specOf(file: string | undefined): Promise<FleetSpec> {
  return file ? readFleet(file) : ACME_FLEET;
}

export async function createSandbox(spec: FleetSpec): Promise<Sandbox> {
  const sandbox = await Sandbox.create(spec);
  printCaveats(unplacedCaveats(sandbox.world));
  return sandbox;
}

export async function openSandbox(file: string | undefined): Promise<Sandbox> {
  return createSandbox(await specOf(file));
}

/** A project in which a fleet file has no cluster is empty. The built-in fleet gets no such projects, and refuses to list them. */
export function addEmptyProjects(world: World, projects: string[]): void {
  const absent = projects.filter((project) => !Object.hasOwn(world.projects, project));
  if (absent.length === 0) return;
  if (!world.origin) {
    const advice = 'Give your fleet with --fleet, or run this in a folder that has no policy.';
    printCaveats([`The policy names projects that the sandbox does not have (${list(absent)}). ${advice}`]);
    return;
  }
  for (const project of absent) world.projects[project] = projectNumberFor(project);
  printCaveats([`The policy names projects in which the fleet file has no cluster (${list(absent)}).`]);
}

/** For when no policy is given. For a fleet file, it is what `steward init` would write, enforced. */
export async function defaultPolicy({ world, gke }: Sandbox): Promise<string> {
  if (!world.origin) return ACME_POLICY;
  const projects = Object.keys(world.projects);
  const listings = await Promise.all(projects.map((project) => new Gke(gke).clusters(project)));
  const clusters = listings.flatMap((listing) => listing.clusters);
  return starterPolicy(projects, clusters, clockOf({}).zone, 'enforce');
}
