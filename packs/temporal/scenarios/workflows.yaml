# Play these with: doorsill test --config packs/temporal/doorsill.yaml
version: 1

world:
  facts:
    # Each workflow has one run, whose first event is its start. Its signals are the later ones, newest first.
    runs:
      order-1: &running {id: run-1, type: Order, queue: orders, status: RUNNING, started_by: shop, request: "", signals: []}
      payout-1: {<<: *running, id: run-2, type: Payout, queue: payouts}
  fixtures:
    temporal:
      - request: {get: "/workflows/{id}"}
        when: id in facts.runs
        result:
          body:
            executionConfig: {taskQueue: &queue {name: "${{ facts.runs[id].queue }}"}}
            workflowExecutionInfo:
              execution: {runId: &run "${{ facts.runs[id].id }}"}
              firstRunId: *run
              type: &type {name: "${{ facts.runs[id].type }}"}
              status: WORKFLOW_EXECUTION_STATUS_${{ facts.runs[id].status }}
              historyLength: ${{ string(size(facts.runs[id].signals) + 1) }}
      - request: {get: "/workflows/{id}/history"}
        when: id in facts.runs
        result:
          body:
            history:
              events:
                - workflowExecutionStartedEventAttributes:
                    {workflowType: *type, taskQueue: *queue, firstExecutionRunId: *run, identity: "${{ facts.runs[id].started_by }}"}
      - request: {get: "/workflows/{id}/history-reverse"}
        when: id in facts.runs
        result:
          body:
            history:
              events: >-
                ${{ cel.bind(run, facts.runs[id],
                (run.status == "RUNNING" ? [] : [{"eventId": string(size(run.signals) + 2), "eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_" + string(run.status)}])
                + run.signals + [{"eventId": "1", "eventType": "EVENT_TYPE_WORKFLOW_EXECUTION_STARTED"}]) }}
      - request: {get: /workflows/*}
        result: &not-found
          status: 404
          body: {code: 5, details: [{"@type": type.googleapis.com/temporal.api.errordetails.v1.NotFoundFailure}]}

      # A repeated request id is dropped.
      - request: &signal {post: "/workflows/{id}/signal/{name}"}
        when: facts.runs[id].signals.exists(e, e.workflowExecutionSignaledEventAttributes.requestId == request.json.requestId)
      - request: *signal
        when: facts.runs[id].status == "RUNNING" && facts.runs[id].id == request.json.workflowExecution.runId
        effect: signalled ${{ name }} to ${{ id }}
        set:
          runs:
            ${{ id }}:
              signals: >-
                ${{ [{"eventId": dyn(string(size(facts.runs[id].signals) + 2)), "eventType": dyn("EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED"),
                "workflowExecutionSignaledEventAttributes": dyn({"signalName": dyn(name), "identity": request.json.identity, "requestId": request.json.requestId})}]
                + facts.runs[id].signals }}
      - request: *signal
        result: *not-found

      - request: &start {post: "/workflows/{id}"}
        when: "!(id in facts.runs)"
        effect: started ${{ request.json.workflowType.name }} as ${{ id }}
        set:
          runs:
            ${{ id }}:
              <<: *running
              id: run-${{ size(facts.runs) + 1 }}
              type: ${{ request.json.workflowType.name }}
              queue: ${{ request.json.taskQueue.name }}
              started_by: ${{ request.json.identity }}
              request: ${{ request.json.requestId }}
        result: &started {body: {runId: *run}}
      - request: *start
        when: request.json.requestId == facts.runs[id].request
        result: *started
      - request: *start
        result: {status: 409, body: {code: 6}}

scenarios:
  - name: A workflow is started once, signalled and described
    steps:
      - propose: temporal.workflow.start
        args: &order {workflow_id: order-7, workflow_type: Order, task_queue: orders, input: [{items: 2}]}
        expect: {state: verified, result: {run_id: run-3}}
      - propose: temporal.workflow.start
        args: *order
        expect: {duplicate: true}
      - propose: temporal.workflow.signal
        args: {workflow_id: order-7, signal_name: paid}
        expect: {state: verified, result: {run_id: run-3, event_id: 2}}
      - propose: temporal.workflow.describe
        args: {workflow_id: order-7}
        expect: {result: {status: running, history_length: 2}}
    ledger: [started Order as order-7, signalled paid to order-7]

  - name: A signal is sent twice only when the agent says that it means to
    steps:
      - propose: temporal.workflow.signal
        name: first
        args: &paid {workflow_id: order-1, signal_name: paid}
      - propose: temporal.workflow.signal
        args: *paid
        expect: {duplicate: true}
      - propose: temporal.workflow.signal
        args: *paid
        repeat_of: first
        expect: {state: verified, result: {event_id: 3}}
    ledger: [signalled paid to order-1, signalled paid to order-1]

  - name: A taken id, a missing workflow and another run are refused
    steps:
      - propose: temporal.workflow.start
        args: {<<: *order, workflow_id: order-1}
        expect: {decision: blocked, says: the id is taken}
      - propose: temporal.workflow.signal
        args: {<<: *paid, workflow_id: order-9}
        expect: {decision: blocked, says: status is not_found}
      - propose: temporal.workflow.signal
        args: {<<: *paid, run_id: run-0}
        expect: {decision: blocked, says: that run is not the current one}
    ledger: []

  - name: A payout's signal waits for a person, and is for the run that they saw
    steps:
      - propose: temporal.workflow.signal
        args: &release {workflow_id: payout-1, signal_name: release}
        expect: {decision: needs_approval}
      - change: {runs: {payout-1: {id: run-9}}}
      - approve: admin
        expect: {state: stopped, reasons: state_changed}
      - propose: temporal.workflow.signal
        args: *release
      - approve: admin
        expect: {state: verified, result: {run_id: run-9}}
    ledger: [signalled release to payout-1]

  - name: Lost replies are found in the history
    steps:
      - fault: lose_reply
      - propose: temporal.workflow.start
        args: *order
        expect: {state: verified, attempts: 1}
      - fault: lose_reply
      - propose: temporal.workflow.signal
        args: *paid
        expect: {state: verified, attempts: 1}
    ledger: [started Order as order-7, signalled paid to order-1]

  - name: A lost signal fails once its run has closed without it
    steps:
      - fault: lose_request
      - propose: temporal.workflow.signal
        args: *paid
        expect: {state: unknown}
      - change: {runs: {order-1: {status: COMPLETED}}}
      - wait: 1m
        expect: {state: failed, attempts: 1}
    ledger: []

  - name: A start in doubt goes to a person if another's workflow holds the id
    steps:
      - fault: lose_request
      - propose: temporal.workflow.start
        args: *order
      - change: {runs: {order-7: *running}}
      - wait: 1m
        expect: {state: escalated}
    ledger: []
