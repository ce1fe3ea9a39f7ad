import { findOwnership } from '../../../functions/actions/resize/ownership.ts';

const OFF = {};
const limits = (minNodeCount, maxNodeCount) => ({ enabled: true, minNodeCount, maxNodeCount });
const zones = (...counts) => Object.fromEntries(counts.map((count, i) => [`zone-${i}`, count]));
const values = (accepted = [], unanswered = []) => ({
  accepted,
  unanswered: unanswered.map((value, i) => ({ value, sentAt: i + 1 })),
});

/** The owner's pool has two nodes in each of two zones. */
function ownershipOf({
  nodes = [2, 2],
  live = OFF,
  owner = OFF,
  lastResizedTo = nodes[0],
  isReached,
  ...sent
}) {
  const saved = {
    owner: { nodes: zones(2, 2), autoscaling: owner },
    sizes: sent.sizes ?? values(),
    autoscaling: sent.autoscaling ?? values(),
  };
  const adjustment = isReached === undefined ? undefined : { desired: {}, isReached };
  return findOwnership({
    pool: { lastResizedTo },
    live: { nodes: zones(...nodes), autoscaling: live },
    record: { saved, adjustment },
  });
}

test.each([
  ['that steward sent', { nodes: [0, 0], sizes: values([0]) }, { owner: [2, 2] }],
  ['that steward did not send', { nodes: [1, 1], sizes: values([0]) }, { owner: [1, 1] }],
  ['that arrived late', { nodes: [0, 0], sizes: values([], [0]) }, { owner: [2, 2], late: [1] }],
  [
    'that arrived late, of two alike',
    { nodes: [0, 0], sizes: values([], [0, 0]) },
    { owner: [2, 2], late: [1] },
  ],
  ['that an answered write explains', { nodes: [0, 0], sizes: values([0], [0]) }, { owner: [2, 2] }],
  ["that the owner's value explains", { sizes: values([], [2]) }, { owner: [2, 2] }],
  [
    'at which a resize stopped',
    { nodes: [4, 3], lastResizedTo: 4, sizes: values([4]), isReached: false },
    { owner: [2, 2] },
  ],
  [
    "at which a person's resize stopped, after steward's had",
    { nodes: [3, 2], sizes: values([4]), isReached: false },
    { owner: [3, 2] },
  ],
  [
    'set during an unfinished resize',
    { nodes: [3, 3], sizes: values([4]), isReached: false },
    { owner: [3, 3] },
  ],
  [
    "that an autoscaler made of steward's",
    { nodes: [1, 0], lastResizedTo: 0, live: limits(0, 5), sizes: values([0]) },
    { owner: [2, 2] },
  ],
  [
    "that an autoscaler made of the owner's",
    { nodes: [1, 1], lastResizedTo: 2, live: limits(0, 5), sizes: values([], [2]) },
    { owner: [1, 1] },
  ],
])('a size %s', (_, pool, { owner, late = [] }) => {
  const { saved, lateWrites } = ownershipOf(pool);
  expect({ owner: Object.values(saved.owner.nodes), late: lateWrites }).toEqual({ owner, late });
});

test.each([
  ['that steward switched off', OFF, values([OFF]), { owner: limits(1, 5) }],
  ['that the owner switched off', OFF, values([limits(6, 6)]), { owner: OFF }],
  ['that the owner switched on in a sleep', limits(2, 9), values([OFF]), { owner: limits(2, 9) }],
  ["with the owner's new maximum", limits(6, 9), values([limits(6, 6)]), { owner: limits(1, 9) }],
  ["with the owner's new minimum", limits(3, 6), values([limits(6, 6)]), { owner: limits(3, 5) }],
  [
    'with a new minimum above the saved maximum',
    limits(7, 8),
    values([limits(8, 8)]),
    { owner: limits(7, 8) },
  ],
  ['that arrived late', OFF, values([], [OFF]), { owner: limits(1, 5), late: [1] }],
  [
    'whose minimum arrived late',
    limits(4, 7),
    values([], [limits(4, 5)]),
    { owner: limits(1, 7), late: [1] },
  ],
  [
    'that shares only a maximum with a late write',
    limits(2, 6),
    values([], [limits(6, 6)]),
    { owner: limits(2, 6) },
  ],
])('autoscaling %s', (_, live, autoscaling, { owner, late = [] }) => {
  const { saved, lateWrites } = ownershipOf({ live, autoscaling, owner: limits(1, 5) });
  expect({ owner: saved.owner.autoscaling, late: lateWrites }).toEqual({ owner, late });
});
