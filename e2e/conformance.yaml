# What the official MCP conformance runner asks that does not apply to a door, by revision.
# An entry is a scenario, or scenario:check. Warnings count as failures.
# The test fails if an entry passes, or if anything else does not.

"2025-11-25":
  - reason: The door passes on no sampling or elicitation. An upstream cannot put requests to the client.
    scenarios: [tools-call-sampling, tools-call-elicitation, elicitation-sep1034-defaults, elicitation-sep1330-enums]
  - reason: The door passes on no log messages, and declares no logging.
    scenarios: [tools-call-with-logging]
  - reason: The door passes on no subscriptions to resources, and declares none.
    scenarios: [resources-subscribe, resources-unsubscribe]
  - reason: >-
      These warnings are about streams that can be resumed, which are optional. The door keeps
      none: a client that has lost a stream calls again, and joins its first call.
    scenarios:
      - server-sse-polling:server-sse-priming-event
      - server-sse-polling:server-sse-retry-field

"2026-07-28":
  - reason: The door never answers input_required, and passes on no sampling, elicitation or roots.
    scenarios:
      - input-required-result-basic-elicitation
      - input-required-result-basic-list-roots
      - input-required-result-basic-sampling
      - input-required-result-capability-check
      - input-required-result-missing-input-response
      - input-required-result-multi-round
      - input-required-result-multiple-input-requests
      - input-required-result-non-tool-request
      - input-required-result-request-state
      - input-required-result-result-type
      - input-required-result-tampered-state
      - input-required-result-validate-input
  - reason: These need a tool that depends on the client's sampling. No tool of the door needs a capability of the client.
    scenarios:
      - server-stateless:sep-2575-server-rejects-undeclared-capability
      - server-stateless:sep-2575-missing-capability-http-400
  - reason: The door does not declare the tasks extension. A model follows an intent with doorsill_follow.
    scenarios:
      - tasks-capability-negotiation
      - tasks-dispatch-and-envelope
      - tasks-lifecycle
      - tasks-mrtr-composition
      - tasks-mrtr-input
      - tasks-request-headers
      - tasks-request-state-removal
      - tasks-required-task-error
      - tasks-status-notifications
      - tasks-wire-fields
