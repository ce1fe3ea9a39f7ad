import * as fc from 'fast-check';
import { DateTime } from 'luxon';
import { Calendar, parseDateRange } from '../../shared/time/calendar.ts';
import { Span } from '../../shared/policy/span.ts';
import { DAY, MINUTE } from '../../shared/time/duration.ts';
import { iso } from '../../shared/time/instant.ts';
import { ParseError } from '../../shared/words.ts';

function stateAt(span, time) {
  const { inside, nextChange } = span.at(Date.parse(time));
  return { inside, nextChange: nextChange === undefined ? undefined : iso(nextChange) };
}

describe('what a span contains', () => {
  test.each([
    ['its start', 'Mon-Fri 07:30-20:00 Europe/Berlin', '2027-01-04T06:30Z', true, '2027-01-04T19:00:00Z'],
    ['not its end', 'Mon-Fri 07:30-20:00 Europe/Berlin', '2027-01-08T19:00Z', false, '2027-01-11T06:30:00Z'],
    [
      "the zone's weekday",
      'Mon-Fri 06:30-19:30 Pacific/Auckland',
      '2018-11-04T18:00Z',
      true,
      '2018-11-05T06:30:00Z',
    ],
    ['wrapping days', 'Fri-Mon 10:00-11:00 UTC', '2027-01-04T11:00Z', false, '2027-01-08T10:00:00Z'],
    [
      "Friday's night on Saturday",
      'Mon-Fri 20:00-08:00 UTC',
      '2027-01-09T03:00Z',
      true,
      '2027-01-09T08:00:00Z',
    ],
    [
      "no Sunday's night on Monday",
      'Mon-Fri 20:00-08:00 UTC',
      '2027-01-04T03:00Z',
      false,
      '2027-01-04T20:00:00Z',
    ],
    ['an end at 00:00', 'Mon 20:00-00:00 UTC', '2027-01-04T23:59Z', true, '2027-01-05T00:00:00Z'],
    [
      'whole days as one stretch',
      'Sat-Sun 00:00-24:00 UTC',
      '2027-01-09T01:00Z',
      true,
      '2027-01-11T00:00:00Z',
    ],
    ['a list', 'Mon 08:00-12:00 UTC, Mon 11:00-14:00 UTC', '2027-01-04T09:00Z', true, '2027-01-04T14:00:00Z'],
    ['every hour', 'Mon-Sun 00:00-24:00 Europe/Berlin', '2027-03-01T09:00Z', true, undefined],
    ['always', 'ALWAYS', '2027-01-04T09:00Z', true, undefined],
    ['never', 'never', '2027-01-04T09:00Z', false, undefined],
    [
      'absolute',
      '2026-01-01T00:00:00-05:00-2026-01-02T00:00:00-05:00',
      '2026-01-02T04:00Z',
      true,
      '2026-01-02T05:00:00Z',
    ],
    ['absolute, far off', '2030-01-01 - 2030-01-03', '2026-01-02T04:00Z', false, '2030-01-01T00:00:00Z'],
    ['from', 'from-2027-01-01T00:00:00Z', '2027-01-04T09:00Z', true, undefined],
    ['until', 'until 2027-01-05', '2027-01-04T09:00Z', true, '2027-01-05T00:00:00Z'],
    [
      'a skipped start, from the jump',
      'Sun 02:30-03:15 Europe/Berlin',
      '2027-03-28T00:00Z',
      false,
      '2027-03-28T01:00:00Z',
    ],
    [
      'nothing of a skipped hour',
      'Sun 02:10-02:40 Europe/Berlin',
      '2027-03-28T00:00Z',
      false,
      '2027-04-04T00:10:00Z',
    ],
    [
      'a repeated hour once',
      'Sun 02:10-02:40 Europe/Berlin',
      '2027-10-31T00:40Z',
      false,
      '2027-11-07T01:10:00Z',
    ],
    [
      'a night with an extra hour',
      'Sat 22:00-06:00 Europe/Berlin',
      '2027-10-30T20:00Z',
      true,
      '2027-10-31T05:00:00Z',
    ],
    [
      'a zone with a dash',
      'Mon 08:00-09:00 America/Port-au-Prince',
      '2027-01-04T13:00Z',
      true,
      '2027-01-04T14:00:00Z',
    ],
  ])('%s', (_, text, time, inside, nextChange) => {
    expect(stateAt(new Span(text), time)).toEqual({ inside, nextChange });
  });

  test.each([
    'mon-fri 7:30-20:00 europe/berlin',
    '  Monday - Friday   07:30 – 20:00\tEUROPE/BERLIN ',
    'Mon,Tue, Wed,Thurs,fri 07.30-20.00 Europe/Berlin',
    'Monday to Friday 7:30am to 8 pm Europe/Berlin',
    'weekdays 07:30-20:00 Europe/Berlin,',
  ])('%j is read like the clean spelling', (typed) => {
    expect(new Span(typed).windows).toEqual(new Span('Mon-Fri 07:30-20:00 Europe/Berlin').windows);
  });

  test('a holiday closes the window that starts on it, and not the one that runs into it', () => {
    const span = new Span('Mon-Fri 20:00-02:00 Asia/Tokyo').closedOn(
      new Calendar([parseDateRange('2027-01-05')]),
    );
    expect(stateAt(span, '2027-01-05T01:00+09:00')).toEqual({
      inside: true,
      nextChange: '2027-01-04T17:00:00Z',
    });
    expect(stateAt(span, '2027-01-05T21:00+09:00')).toEqual({
      inside: false,
      nextChange: '2027-01-06T11:00:00Z',
    });
  });
});

test.each([
  ['Mon-Fri 07:30-21:30 CEST', /"CEST".*Europe\/Berlin/],
  ['Mon-Fri 07:30-21:30 PST', /America\/Los_Angeles/],
  ['Mon-Fri 07:30-21:30 EST', /America\/New_York/],
  ['Mon-Fri 07:30-21:30 UTC+2', /offset/],
  ['Mon-Fri 07:30-21:30 Europe/Berln', /Did you mean "Europe\/Berlin"/],
  ['Mon-Fri 07:30-21:30 New York', /Did you mean "America\/New_York"/],
  ['Mon-Fri 07:30-21:30', /no time zone/],
  ['Mon-Fri 03:00-03:00 UTC', /can never match.*00:00-24:00/],
  ['2027-01-02 - 2027-01-01', /can never match/],
  ['2027-01-01 - 2027-01-02 CST', /America\/Chicago/],
  ['until 2027-01-02T00:00+01:00 Asia/Tokyo', /both an offset and a zone/],
  ['Mon-Fri 25:99-26:00 UTC', /not a time of day/],
  ['Mon-Fry 08:00-09:00 UTC', /Did you mean "Fri"/],
  ['Mon-Fri', /not a time span/],
  ['', /not a time span/],
  ['x'.repeat(5000), /at most/],
])('refuses bad span %#', (text, message) => expect(() => new Span(text)).toThrow(message));

test.each([
  ['2027-01-08 - 2027-01-10 America/Chicago', '2027-01-08T06:00:00Z', '2027-01-10T06:00:00Z'],
  ['2027-03-13 9:00 america/chicago to 2027-03-15', '2027-03-13T15:00:00Z', '2027-03-15T05:00:00Z'],
  ['2027-01-08T00:00+01:00 - 2027-01-10 Asia/Tokyo', '2027-01-07T23:00:00Z', '2027-01-09T15:00:00Z'],
  ['2027-01-08 - 2027-01-10 UTC', '2027-01-08T00:00:00Z', '2027-01-10T00:00:00Z'],
])('the dates of %j are in its zone', (text, ...ends) => {
  const [{ from, until }] = new Span(text).windows;
  expect([from, until].map(iso)).toEqual(ends);
});

describe('properties', () => {
  const names = ['Sun', 'Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat'];
  const clock = (minutes) => `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, '0')}`;
  const [day, minute] = [fc.nat(6), fc.nat(1439)];
  const zone = fc.constantFrom(
    'UTC',
    'Europe/Berlin',
    'America/New_York',
    'Australia/Lord_Howe',
    'Asia/Kathmandu',
  );

  test('it agrees with a wall clock, and stays the same until nextChange', async () => {
    const property = fc.property(
      day,
      fc.nat(6),
      minute,
      minute,
      zone,
      fc.nat(365 * 1440),
      (first, extraDays, start, end, zone, offset) => {
        const now = Date.parse('2027-01-01') + offset * MINUTE;
        const local = DateTime.fromMillis(now, { zone });
        fc.pre(start !== end && local.getPossibleOffsets().length === 1);
        const text = `${names[first]}-${names[(first + extraDays) % 7]} ${clock(start)}-${clock(end)} ${zone}`;
        const listed = (weekday) => (weekday - first + 14) % 7 <= extraDays;
        const time = local.hour * 60 + local.minute;
        const isOvernight = end < start;
        const inTodaysWindow = listed(local.weekday) && time >= start && (isOvernight || time < end);
        const inYesterdaysWindow = isOvernight && time < end && listed(local.weekday - 1);
        const { inside, nextChange } = new Span(text).at(now);
        expect(inside).toBe(inTodaysWindow || inYesterdaysWindow);
        expect(nextChange - now).toBeLessThan(15 * DAY);
        expect(new Span(text).at(nextChange - 1).inside).toBe(inside);
        expect(new Span(text).at(nextChange).inside).toBe(!inside);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('any text is a span or a clear refusal', async () => {
    const piece = fc.constantFrom(
      'Mon',
      'fri',
      '-',
      ',',
      ' ',
      '07:30',
      '24:00',
      'UTC',
      'from',
      'until',
      '2027-01-01',
      'T',
      'Z',
      '9pm',
    );
    const property = fc.property(
      fc.oneof(
        fc.string(),
        fc.array(piece).map((pieces) => pieces.join('')),
      ),
      (text) => {
        let span;
        try {
          span = new Span(text);
        } catch (error) {
          return error instanceof ParseError;
        }
        return typeof span.at(0).inside === 'boolean';
      },
    );
    await fc.assert(property, { seed: 2, numRuns: 2000 });
  });
});
