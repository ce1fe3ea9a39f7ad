// Works out whom the audit and the reports name for what a run does.
import type { Attribution, Cause, Run } from './run.ts';

export function attributionOf({ cause, onBehalfOf, grants = [] }: Run): Attribution {
  const { trigger, by } = onBehalfOf ?? cause;
  const approvers = [...(onBehalfOf?.approvedBy ?? []), ...grants.map((grant) => grant.by)];
  const breakGlass = [...(onBehalfOf?.breakGlass ?? [])];
  for (const grant of grants) {
    if (grant.breakGlass) breakGlass.push({ by: grant.by, reason: grant.breakGlass });
  }
  return {
    trigger,
    by,
    rule: attributedRule(cause) ?? onBehalfOf?.rule,
    approvedBy: [...new Set(approvers)],
    breakGlass: breakGlass.length > 0 ? breakGlass : undefined,
  };
}

/** For a run that follows from this one: the same requester and rule, but none of the approvals. */
export function followUpOf(run: Run): Attribution {
  const { trigger, by, rule } = attributionOf(run);
  return { trigger, by, rule, approvedBy: [] };
}

/** The rule that people see a run and its writes under. */
export function attributedRule({ rule, undoes }: Cause): string | undefined {
  return undoes ?? rule;
}
