# Describe, start and signal Temporal workflows, through its HTTP API.
version: 1

connectors:
  temporal:
    http:
      url: https://temporal.example.com:7243/api/v1/namespaces/default
      headers:
        Authorization: Bearer ${{ env.TEMPORAL_API_KEY }}

# Payloads travel in full, both ways. In Temporal's shorthand an empty list becomes null, a decimal becomes a float,
# and one payload that is not the JSON it claims to be makes a history unreadable.
actions:
  temporal.workflow.describe:
    description: Read the status of a workflow's latest run. The status is not_found if there is none.
    effect: read
    input:
      required: [workflow_id]
      properties:
        # Temporal's router splits a path at a slash even where it is escaped.
        workflow_id: &name {type: string, minLength: 1, maxLength: 1000, pattern: "^[^/]*$"}
    resource: &resource temporal:${{ args.workflow_id }}
    state: &state
      workflow:
        <<: &describe
          connector: temporal
          get: /workflows/${{ args.workflow_id }}
          query: {noPayloadShorthand: true}
          # A wrong namespace or path is a 404 too, and says nothing of the workflow.
          ok: &known >-
            result.ok || result.status == 404 && result.body.?details.orValue([]).exists(d, d["@type"].endsWith(".NotFoundFailure"))
        keep:
          run_id: 'result.ok ? result.body.workflowExecutionInfo.execution.runId : ""'
          status: 'result.ok ? result.body.workflowExecutionInfo.status.replace("WORKFLOW_EXECUTION_STATUS_", "").lowerAscii() : "not_found"'
          workflow_type: 'result.ok ? result.body.workflowExecutionInfo.type.name : ""'
          task_queue: 'result.ok ? result.body.executionConfig.taskQueue.name : ""'
          history_length: 'result.ok ? int(result.body.workflowExecutionInfo.historyLength) : 0'
        bind: [run_id, status]
    execute: *describe
    returns:
      run_id: ${{ state.workflow.run_id }}
      status: ${{ state.workflow.status }}
      workflow_type: ${{ state.workflow.workflow_type }}
      task_queue: ${{ state.workflow.task_queue }}
      history_length: ${{ state.workflow.history_length }}
      started_at: ${{ result.body.?workflowExecutionInfo.?startTime }}
      closed_at: ${{ result.body.?workflowExecutionInfo.?closeTime }}

  temporal.workflow.start:
    description: Start a workflow under an id that has not been used. It does not wait for the workflow to finish.
    effect: irreversible
    input:
      required: [workflow_id, workflow_type, task_queue]
      properties:
        workflow_id: *name
        workflow_type: {type: string, minLength: 1, maxLength: 1000}
        task_queue: {type: string, minLength: 1, maxLength: 1000}
        input: &input {type: array, default: [], description: "The arguments, in order. One object is a list of one."}
        execution_timeout_seconds: {type: integer, minimum: 1, description: "How long the workflow may last. The default is no limit."}
    resource: *resource
    identity: ${{ args.workflow_id }}
    summary: Start the workflow ${{ args.workflow_type }} as ${{ args.workflow_id }}, on the task queue ${{ args.task_queue }}
    state: *state
    require:
      - that: state.workflow.status == "not_found"
        else: the id is taken by a workflow whose status is ${{ state.workflow.status }}
    execute:
      connector: temporal
      post: /workflows/${{ args.workflow_id }}
      json:
        workflowType: {name: "${{ args.workflow_type }}"}
        taskQueue: {name: "${{ args.task_queue }}"}
        input: &payloads
          payloads: '${{ args.input.map(x, {"metadata": {"encoding": b"json/plain"}, "data": bytes(json.encode(x))}) }}'
        workflowExecutionTimeout: ${{ args.?execution_timeout_seconds.optMap(n, string(n) + "s") }}
        workflowIdReusePolicy: WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE
        workflowIdConflictPolicy: WORKFLOW_ID_CONFLICT_POLICY_FAIL
        requestId: ${{ intent.key }}
        identity: doorsill:${{ intent.key }}
      # The namespace's limit is checked first. Any other 429 can follow a write that Temporal tried again by itself.
      busy: &limited >-
        result.status == 429 && result.body.?details.orValue([]).exists(d,
        d.?cause.orValue("") == "RESOURCE_EXHAUSTED_CAUSE_RPS_LIMIT" && d.?scope.orValue("") == "RESOURCE_EXHAUSTED_SCOPE_NAMESPACE")
      # The code 6 is ALREADY_EXISTS.
      refused: result.status in [400, 401, 403, 404] || result.status == 409 && result.body.code == 6
    # The first event of the first run says who started the workflow, however often it has been continued or reset.
    # If that was someone else, theirs may have taken the id after ours closed, so a person must look.
    readback:
      reads:
        workflow:
          <<: *describe
          query:
            noPayloadShorthand: true
            execution.runId: ${{ answer.?body.?runId }}
      connector: temporal
      get: /workflows/${{ args.workflow_id }}/history
      query:
        noPayloadShorthand: true
        maximumPageSize: 1
        execution.runId: ${{ reads.workflow.body.?workflowExecutionInfo.?firstRunId }}
      absent: >-
        reads.workflow.status == 404 && reads.workflow.body.?details.orValue([]).exists(d, d["@type"].endsWith(".NotFoundFailure"))
      applied: >-
        cel.bind(started, result.body.history.events[0].workflowExecutionStartedEventAttributes,
        started.?identity.orValue("") == "doorsill:" + intent.key
        && started.workflowType.name == args.workflow_type && started.taskQueue.name == args.task_queue)
    returns:
      run_id: ${{ result.body.history.events[0].workflowExecutionStartedEventAttributes.firstExecutionRunId }}
    recovery:
      conditional: true
      attempts: 5

  temporal.workflow.signal:
    description: Send a signal to a workflow's current run. It does not wait for the workflow to handle it.
    effect: irreversible
    input:
      required: [workflow_id, signal_name]
      properties:
        workflow_id: *name
        signal_name: *name
        input: *input
        run_id: {type: string, description: "The run that must be the current one."}
    resource: *resource
    summary: >-
      Send the signal ${{ args.signal_name }} to the workflow ${{ state.workflow.workflow_type }} ${{ args.workflow_id }},
      run ${{ state.workflow.run_id }}
    state: *state
    require:
      - that: state.workflow.status in ["running", "paused"]
        else: the workflow's status is ${{ state.workflow.status }}
      - that: "!has(args.run_id) || args.run_id == state.workflow.run_id"
        else: that run is not the current one
    execute:
      connector: temporal
      post: /workflows/${{ args.workflow_id }}/signal/${{ args.signal_name }}
      json:
        workflowExecution: {runId: "${{ state.workflow.run_id }}"}
        input: *payloads
        requestId: ${{ intent.key }}
        identity: doorsill:${{ intent.key }}
      busy: *limited
      refused: result.status in [400, 401, 403, 404]
    # From the newest event back to those that were there before the send. After lost history, a forgotten send is among
    # those. So without an answer or a match, the search goes on to intent.created_at, less five minutes for Temporal's clock.
    readback:
      reads:
        history:
          connector: temporal
          get: /workflows/${{ args.workflow_id }}/history-reverse
          query:
            noPayloadShorthand: true
            maximumPageSize: 20
            execution.runId: ${{ state.workflow.run_id }}
            nextPageToken: ${{ cursor }}
          pages:
            items: result.body.?history.?events.orValue([])
            cursor: >-
              cel.bind(events, result.body.?history.?events.orValue([]),
              !has(result.body.nextPageToken) || events.exists(e, int(e.eventId) <= state.workflow.history_length) &&
              (answer.hasValue() || events.exists(e, timestamp(e.eventTime) < intent.created_at - duration("5m") ||
              e.?workflowExecutionSignaledEventAttributes.?identity.orValue("") == "doorsill:" + intent.key))
              ? "" : result.body.nextPageToken)
            max: 1000
          find: item.?workflowExecutionSignaledEventAttributes.?identity.orValue("") == "doorsill:" + intent.key
      # A run that has closed without the signal can never get it.
      absent: >-
        reads.history.found == null
        && !reads.history.items[0].eventType.matches("^EVENT_TYPE_WORKFLOW_EXECUTION_(COMPLETED|FAILED|TIMED_OUT|CANCELED|TERMINATED|CONTINUED_AS_NEW)$")
      rejected: reads.history.found == null
      applied: reads.history.found.workflowExecutionSignaledEventAttributes.signalName == args.signal_name
    returns:
      run_id: ${{ state.workflow.run_id }}
      event_id: ${{ int(reads.history.found.eventId) }}
    # A run remembers each requestId for as long as it is kept, and takes no signal after that.
    recovery:
      dedupes_for: 24h
      attempts: 5
