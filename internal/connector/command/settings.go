package command

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// open reads the settings. Its errors never quote a setting, since any of them may hold a secret.
func open(settings *yamlfile.Node) (opened connector.Opened) {
	settings.AllowKeys("workspace", "writable", "exclude", "mounts", "network", "env",
		"timeout", "memory", "processes", "scratch", "max_output")
	s, known := defaultSandbox, true
	// The destination uses the paths as they are written, since a worker has the release in another folder.
	var written []string
	for _, mount := range settings.RequireNonEmpty("mounts", "list the folders that the program needs to read, as in [/usr]").Set() {
		s.mounts = append(s.mounts, readMount(mount))
		written = append(written, path.Clean(mount.Text()))
		known = known && !mount.Muted()
	}
	slices.Sort(s.mounts) // a folder must be mounted before anything inside it
	s.network = settings.Get("network").Bool()
	s.env, opened.Secrets = readEnv(settings.Get("env"))
	s.memory = readSize(settings.Get("memory"), 16<<20, 1<<40, s.memory)
	s.scratch = readSize(settings.Get("scratch"), 1<<20, 1<<40, s.scratch)
	s.maxOutput = readSize(settings.Get("max_output"), 1<<10, 64<<20, s.maxOutput)
	s.processes = settings.Get("processes").Int(1, 32768, s.processes)

	dir := settings.Get("workspace")
	w := workspace{dir: readPath(dir), writable: settings.Get("writable").Bool(), maxSize: s.scratch}
	if w.writable && !dir.Exists() {
		settings.Require("workspace", "name the folder that is writable")
	}
	w.exclude, w.include = readExclude(settings.Get("exclude"))
	if known && !dir.Muted() {
		where := "an empty folder"
		if dir.Exists() {
			where = path.Clean(dir.Text())
		}
		slices.Sort(written)
		opened.Destination = canon.Text([]any{dir.Exists(), where, written, s.network})
		opened.Address = "a sandbox on " + where
		if s.network {
			opened.Address += ", with the network"
		}
	}
	if s.network {
		opened.MinSettle = connector.OrphanTimeout
	}
	opened.Connector = &runner{w, s}
	return opened
}

// readPath returns a setting as an absolute path, or "" if it is absent.
func readPath(n *yamlfile.Node) string {
	if !n.Exists() {
		return ""
	}
	name := n.Text()
	if name == "" || name[0] == '~' || name[0] == '$' || strings.Contains(name, "\x00") {
		n.Errorf("must be a path, absolute or relative to this file; nothing is expanded, so write ${{ env.HOME }} for ~")
	}
	return n.ResolvePath(name)
}

var reservedPaths = regexp.MustCompile(`^/(tmp|(proc|dev|sandbox)(/.*)?)?$`)

func readMount(n *yamlfile.Node) string {
	name := readPath(n)
	if reservedPaths.MatchString(name) {
		n.Errorf("the sandbox has its own /, /tmp, /proc, /dev and /sandbox; name the folders that the program needs")
	}
	return name
}

var credential = regexp.MustCompile(`(?i)(token|key|secret|password|passwd|passphrase|auth)(_|$)|_(pass|pwd)$`)

func readEnv(n *yamlfile.Node) (env map[string]string, secrets []string) {
	env = maps.Clone(defaultSandbox.env)
	for _, variable := range n.OmitEmpty().Fields() {
		value := fmt.Sprint(variable.Scalar()) // a number stays as it was written
		switch {
		case variable.Key == "" || strings.ContainsAny(variable.Key, "=\x00"):
			variable.Errorf("is not the name of a variable")
		case variable.Scalar() == nil || strings.Contains(value, "\x00"):
			variable.Errorf("must be text")
		case variable.Key == "PATH" && slices.ContainsFunc(strings.Split(value, ":"), func(dir string) bool { return !path.IsAbs(dir) }):
			variable.Errorf("must list absolute folders, or a file in the workspace could be run instead of the program; variables are not expanded")
		case credential.MatchString(variable.Key):
			secrets = append(secrets, value)
		}
		env[variable.Key] = value
	}
	return env, secrets
}

func isSecret(setting, _ string) bool {
	return strings.HasPrefix(setting, "env.") && setting != "env.PATH"
}

var (
	units    = []string{"", "KiB", "MiB", "GiB"}
	sizeForm = regexp.MustCompile(`^(\d+) ?([KMG]iB)?$`)
)

func readSize(n *yamlfile.Node, lo, hi, fallback int64) int64 {
	if !n.Exists() {
		return fallback
	}
	var size int64
	if match := sizeForm.FindStringSubmatch(canon.Text(n.Scalar())); match != nil {
		count, _ := strconv.ParseInt(match[1], 10, 64)
		shift := 10 * slices.Index(units, match[2])
		size = min(count, hi>>shift+1) << shift
	}
	if size < lo || size > hi {
		n.Errorf("must be a size from %s to %s, in bytes, KiB, MiB or GiB", sizeText(lo), sizeText(hi))
	}
	n.SetCanonicalUnlessDefault(canon.Int(size), size == fallback)
	return size
}

func sizeText(size int64) string {
	unit := 0
	for ; size%1024 == 0 && unit < len(units)-1; unit++ {
		size /= 1024
	}
	return fmt.Sprint(size, " ", cmp.Or(units[unit], "bytes"))
}
