package giteatest

import (
	"os"
	"path/filepath"
)

// hookScript takes the place of the hooks of every repository. Gitea's own hooks start its binary three times for each
// push, which is most of the time that a push takes. This script leaves out the starts that would decide nothing: those
// for Gitea's internal pushes, and the update hook for any ref but a pull request's.
const hookScript = `#!/bin/sh
hook=${0##*/}
[ "$GITEA_INTERNAL_PUSH" = true ] && exit 0
[ "$hook" = update ] && [ "${1#refs/pull/}" = "$1" ] && exit 0
folder=${0%/*}
GOGC=off exec "$folder/gitea" hook --config="$folder/app.ini" "$hook" "$@"
`

// writeHooks puts the hooks in the server's folder, which the settings name as git's core.hooksPath.
func (s *Server) writeHooks() error {
	for _, name := range []string{"pre-receive", "update", "post-receive"} {
		if err := os.WriteFile(filepath.Join(s.folder, name), []byte(hookScript), 0o755); err != nil {
			return err
		}
	}
	return nil
}
