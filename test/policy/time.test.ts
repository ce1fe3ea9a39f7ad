import * as fc from 'fast-check';
import { clockOf, periodOf } from '../../cli/fleet/clock.ts';
import { PastTime } from '../../functions/triggers/api/past-time.ts';
import { formatDuration, parseDuration } from '../../shared/time/duration.ts';
import { iso, parseInstant } from '../../shared/time/instant.ts';

test.each([
  ['1d', 86_400],
  ['1h30m', 5400],
  ['1H 30M', 5400],
  [' 2 days ', 172_800],
  ['1 week, 2 days and 3 hours', 788_400],
  ['1.5h', 5400],
  ['500ms', 0.5],
  ['0s', 0],
])('%j is %d seconds', (text, seconds) => expect(parseDuration(text)).toBe(seconds * 1000));

test.each([
  ['60', /no unit/],
  ['1M', /minutes or months/],
  ['1 month', /no fixed length/],
  ['-1d', /not a duration/],
  ['1d or so', /not a duration/],
  ['1,5h', /not a duration/],
  ['3 fortnights', /unknown unit/],
  ['', /not a duration/],
  ['99999999999d', /100 years/],
])('%j is refused with the accepted forms', (text, why) => {
  expect(() => parseDuration(text)).toThrow(why);
  expect(() => parseDuration(text)).toThrow(/1h30m/);
});

test('a duration of two units survives being written and read', async () => {
  const property = fc.property(fc.nat(400), fc.nat(23), (days, hours) => {
    const ms = (days * 24 + hours) * 3_600_000;
    return parseDuration(formatDuration(ms)) === ms;
  });
  await fc.assert(property, { seed: 3 });
});

test.each([
  '2027-02-08T09:00:00Z',
  '2027-02-08t09:00:00.000z',
  '2027-02-08 09:00',
  '2027-2-8 9:00 UTC',
  '2027/02/08 10:00:00 +01:00',
  '2027-02-08T04:00-0500',
])('%j is the same instant', (text) => expect(parseInstant(text)).toBe(Date.UTC(2027, 1, 8, 9)));

test.each([
  ['01/02/2027', /start with the year/],
  ['2027-02-30', /not a date/],
  ['2027', /not a date/],
  ['09:00', /not a date/],
  ['2027-02-08 09:00 CET', /not a date/],
  ['2027-02-08 09:00 -9800', /not a date/],
  ['2027-02-08 09:00+01:75', /not a date/],
])('%j is not guessed at', (text, why) => expect(() => parseInstant(text)).toThrow(why));

test('every time that JavaScript writes is read back', async () => {
  const dates = fc.date({ min: new Date(0), max: new Date('2200-01-01'), noInvalidDate: true });
  await fc.assert(
    fc.property(dates, (date) => parseInstant(date.toISOString()) === date.getTime()),
    { seed: 4 },
  );
});

test.each([
  ['monday', '2027-01-04T06:00:00Z'],
  ['last Monday', '2026-12-28T06:00:00Z'],
  ['mon 9am', '2026-12-28T15:00:00Z'],
  ['friday UTC', '2027-01-01T00:00:00Z'],
  ['yesterday', '2027-01-03T06:00:00Z'],
  ['2027-01-01', '2027-01-01T00:00:00Z'],
  ['2027-01-01 Asia/Tokyo', '2026-12-31T15:00:00Z'],
  ['3 days ago', '2027-01-01T08:00:00Z'],
])('--since %j, early on a Monday in Chicago, is %s', (typed, expected) => {
  const { since } = periodOf({ since: typed }, clockOf({ timeZone: 'America/Chicago' }));
  expect(iso(PastTime.parse(since)(Date.parse('2027-01-04T08:00:00Z')))).toBe(expected);
});
