# A release that uses the pack, for the scenarios beside it.
version: 1

use: [github@1]

connectors:
  github:
    http:
      url: https://api.github.com
      headers:
        Authorization: Bearer ${{ env.GITHUB_TOKEN }}

policy:
  - name: read
    actions: ["github.*.get", "github.*.list", github.pull.diff, github.review.comments]
    then: allow
  - name: write
    actions: ["github.*.create", github.pull.merge]     # a merge waits for a person all the same
    then: allow
  - name: take-back
    actions: ["github.*.close", "github.*.reopen", github.comment.delete]
    then: approve
