import { isIPv6 } from 'node:net';
import proto from '@temporalio/proto';

/**
 * Does the one-off work of a client's first calls, which would otherwise be its longest pauses of the app: protobufjs
 * writes the code of each message type when it first meets it, and gRPC has V8 compile a large pattern twice.
 */
export function warmUp(): void {
  const messages = proto.temporal.api.workflowservice.v1;
  const policyReply = messages.DescribeWorkflowExecutionResponse.encode({
    executionConfig: { taskQueue: {}, defaultWorkflowTaskTimeout: {}, userMetadata: { summary: {} } },
    workflowExecutionInfo: {
      execution: {},
      type: {},
      startTime: {},
      memo: {},
      searchAttributes: {},
      autoResetPoints: { points: [{}] },
    },
    pendingWorkflowTask: {},
    workflowExtendedInfo: {},
  });
  messages.DescribeWorkflowExecutionResponse.decode(policyReply.finish());
  messages.SignalWithStartWorkflowExecutionRequest.encode({ signalInput: {}, header: {} });
  for (const address of ['::1', '127.0.0.1']) isIPv6(address);
}
