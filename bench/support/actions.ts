// What Temporal Cloud would bill, by the rules of https://docs.temporal.io/cloud/actions. Queries and the heartbeats of
// activities are billed too, but leave no trace in a history.
import type { Client } from '@temporalio/client';

type HistoryEvent = NonNullable<
  Awaited<ReturnType<ReturnType<Client['workflow']['getHandle']>['fetchHistory']>>['events']
>[number];

export type Actions = Record<
  'starts' | 'signals' | 'timers' | 'activities' | 'local activities' | 'search attributes',
  number
>;

/** Of every run that a visibility query finds. */
export async function countActions(client: Client, query?: string): Promise<Actions> {
  const actions = {
    starts: 0,
    signals: 0,
    timers: 0,
    activities: 0,
    'local activities': 0,
    'search attributes': 0,
  };
  for await (const { workflowId, runId } of client.workflow.list({ query })) {
    const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    addActions(actions, events ?? []);
  }
  return actions;
}

export function addActions(actions: Actions, events: HistoryEvent[]): void {
  const tasksWithMarkers = new Set<string>();
  for (const [index, event] of events.entries()) {
    const started = event.workflowExecutionStartedEventAttributes;
    // A signal that starts its workflow is one action in all, and a child's start is billed to its parent.
    if (started?.searchAttributes?.indexedFields?.TemporalScheduledById) actions.starts += 3;
    else if (
      started &&
      !started.parentWorkflowExecution &&
      !events[index + 1]?.workflowExecutionSignaledEventAttributes
    )
      actions.starts++;
    if (event.startChildWorkflowExecutionInitiatedEventAttributes) actions.starts += 2;
    if (event.workflowExecutionSignaledEventAttributes) actions.signals++;
    if (event.timerStartedEventAttributes) actions.timers++;
    actions.activities += event.activityTaskStartedEventAttributes?.attempt ?? 0;
    // All the markers of one workflow task are one action.
    const marker = event.markerRecordedEventAttributes;
    if (marker) tasksWithMarkers.add(`${marker.workflowTaskCompletedEventId}`);
    const upserted = event.upsertWorkflowSearchAttributesEventAttributes?.searchAttributes?.indexedFields;
    if (upserted && !upserted.TemporalChangeVersion) actions['search attributes']++;
  }
  actions['local activities'] += tasksWithMarkers.size;
}

export function totalOf(actions: Actions): number {
  return Object.values(actions).reduce((sum, count) => sum + count, 0);
}

/** Such as "1.2 (signals 1, timers 0.2)". */
export function describeActions(actions: Actions, units: number): string {
  const each = (count: number): number => Number((count / units).toFixed(2));
  const kinds = Object.entries(actions).filter(([, count]) => count > 0);
  return `${each(totalOf(actions))} (${kinds.map(([kind, count]) => `${kind} ${each(count)}`).join(', ')})`;
}
