# A release that uses the pack, for the scenarios beside it.
version: 1

use: [temporal@1]

connectors:
  temporal:
    http:
      url: http://127.0.0.1:7243/api/v1/namespaces/default

policy:
  - {name: workflows, actions: ["temporal.*"], then: allow}
  - name: start-payouts
    actions: [temporal.workflow.start]
    when: args.task_queue == "payouts"
    then: approve
  - name: signal-payouts
    actions: [temporal.workflow.signal]
    when: state.workflow.task_queue == "payouts"
    then: approve
