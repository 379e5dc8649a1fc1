# A release that uses the pack, for the scenarios beside it.
version: 1

use: [gitea@1]

connectors:
  gitea:
    http:
      url: https://gitea.example.com/api/v1
      headers:
        Authorization: token ${{ env.GITEA_TOKEN }}

policy:
  - name: read
    actions: ["gitea.*.get", "gitea.*.list", gitea.pull.diff, gitea.review.comments]
    then: allow
  - name: write
    actions: ["gitea.*.create", gitea.pull.merge]     # a merge waits for a person all the same
    then: allow
  - name: take-back
    actions: ["gitea.*.close", "gitea.*.reopen", gitea.comment.delete]
    then: approve
  - name: green-only
    actions: [gitea.pull.merge]
    when: '!(state.checks.state in ["success", "none"])'
    then: block
