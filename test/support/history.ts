import { Client, Connection } from '@temporalio/client';

/** Looks into a namespace that `createNamespace` made. Close it when done. */
export async function watchTemporal(env: { TEMPORAL_ADDRESS: string; TEMPORAL_NAMESPACE: string }) {
  const connection = await Connection.connect({ address: env.TEMPORAL_ADDRESS });
  const client = new Client({ connection, namespace: env.TEMPORAL_NAMESPACE });
  const events = async (id: string) => (await client.workflow.getHandle(id).fetchHistory()).events ?? [];
  return {
    client,
    events,
    /** The activities of a workflow's latest run, each with its attempt once it has completed. */
    async activities(id: string) {
      const all = await events(id);
      return all.flatMap(({ eventId, activityTaskScheduledEventAttributes: scheduled }) => {
        const completed = all.find((event) =>
          event.activityTaskCompletedEventAttributes?.scheduledEventId?.equals(eventId ?? 0),
        );
        const started = all[Number(completed?.activityTaskCompletedEventAttributes?.startedEventId) - 1];
        return scheduled
          ? [
              {
                name: scheduled.activityType?.name,
                attempt: started?.activityTaskStartedEventAttributes?.attempt,
              },
            ]
          : [];
      });
    },
    /** The attempts at local activities in a workflow's latest run. */
    async localActivities(id: string) {
      return (await events(id)).flatMap(({ markerRecordedEventAttributes: marker }) => {
        if (marker?.markerName !== 'core_local_activity') return [];
        const { activity_type } = JSON.parse(Buffer.from(marker.details.data.payloads[0].data).toString());
        return { name: activity_type, failed: Boolean(marker.failure) };
      });
    },
    close: () => connection.close(),
  };
}
