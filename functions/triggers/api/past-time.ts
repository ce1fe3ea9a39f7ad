import { parsedBy } from '../../../shared/policy/fields.ts';
import { parseDuration } from '../../../shared/time/duration.ts';
import { parsePastDay } from '../../../shared/time/moment.ts';
import { instantOf, splitInstant } from '../../../shared/time/zoned-instant.ts';
import { ParseError, quote } from '../../../shared/words.ts';

/** A time, a day such as monday, or a duration that counts back from now, as a function of now. */
export const PastTime = parsedBy((text): ((now: number) => number) => {
  const startsLikeDate = /^\s*\d+[-/]|^\s*\d+\.\d+\./.test(text);
  if (startsLikeDate) {
    const at = instantOf(splitInstant(text));
    return () => at;
  }
  const day = parsePastDay(text);
  if (day) return day;
  if (!/^\s*\.?\d/.test(text))
    throw new ParseError(
      `${quote(text)} is not a time. Write 30d, 2027-01-04, "2027-01-04 09:00", yesterday or monday.`,
    );
  const ago = parseDuration(text.replace(/\s+ago\s*$/i, ''));
  return (now) => now - ago;
});
