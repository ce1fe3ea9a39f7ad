import * as z from 'zod';
import type { Listing } from '../../../shared/engine/feature.ts';
import { iso } from '../../../shared/time/instant.ts';
import { holdRevision, holds } from '../../../shared/fleet/holds.ts';

const ListedHold = z.object({
  cluster: z.string(),
  until: z.iso.datetime(),
  reason: z.string(),
  run: z.string(),
  placed: z.boolean(),
  revision: z.string(),
});

export const holdListing: Listing = {
  path: '/v1/holds',
  summary: 'List the clusters that are held, until when, and why.',
  reply: z.object({ holds: z.array(ListedHold) }),
  async read({ records, mayRead }) {
    const found = await records.scan(holds, { prefix: '' });
    const readable = [...found].filter(([, { groups }]) => mayRead(groups));
    return {
      holds: readable.map(([id, hold]) => ({
        cluster: id.slice(0, -1),
        until: iso(hold.until),
        reason: hold.reason,
        run: hold.run,
        placed: hold.placed,
        revision: holdRevision(hold),
      })),
    };
  },
};
