# Run these with: doorsill test --config examples/saga/doorsill.yaml
# The Temporal pack has more scenarios of its own.
version: 1

world:
  facts:
    started_by: ""                      # nobody has started trip-1
    signals: {}                         # by request id, since Temporal drops a repeated one
  fixtures:
    temporal:
      - request: {post: /workflows/trip-1}
        when: facts.started_by == ""
        effect: started trip-1
        set: {started_by: "${{ request.json.identity }}"}
      - request: {post: /workflows/trip-1}
        result: {status: 409, body: {code: 6}}
      - request: {}
        when: facts.started_by == ""
        result: {status: 404, body: {details: [{"@type": type.googleapis.com/temporal.api.errordetails.v1.NotFoundFailure}]}}
      - request: {get: /workflows/trip-1}
        result:
          body:
            executionConfig: {taskQueue: &queue {name: trips}}
            workflowExecutionInfo:
              {execution: {runId: run-1}, firstRunId: run-1, type: &type {name: Trip}, status: WORKFLOW_EXECUTION_STATUS_RUNNING, historyLength: "1"}
      - request: {get: /workflows/trip-1/history}
        result:
          body:
            history:
              events:
                - workflowExecutionStartedEventAttributes:
                    {workflowType: *type, taskQueue: *queue, firstExecutionRunId: run-1, identity: "${{ facts.started_by }}"}
      - request: {post: "/workflows/trip-1/signal/{name}", json: {requestId: "{id}"}}
        when: "!(id in facts.signals)"
        effect: signalled ${{ name }}
        set:
          signals:
            ${{ id }}: {eventId: "2", eventType: EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED,
              workflowExecutionSignaledEventAttributes: {signalName: "${{ name }}", identity: "${{ request.json.identity }}"}}
      - request: {post: /workflows/trip-1/signal/*}
      - request: {get: /workflows/trip-1/history-reverse}
        result:
          body:
            history:
              events: '${{ facts.signals.map(id, facts.signals[id]) + [{"eventId": "1", "eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_STARTED"}] }}'

scenarios:
  - name: The trip's workflow is started and signalled once, though the replies are lost
    steps:
      - fault: lose_reply
      - &start
        propose: temporal.workflow.start
        args: {workflow_id: trip-1, workflow_type: Trip, task_queue: trips, input: [trip-1]}
        expect: {state: verified, attempts: 1}
      - <<: *start
        expect: {duplicate: true}
      - fault: lose_reply
      - propose: temporal.workflow.signal
        args: {workflow_id: trip-1, signal_name: nudge}
        expect: {state: verified, attempts: 1}
    ledger: [started trip-1, signalled nudge]
