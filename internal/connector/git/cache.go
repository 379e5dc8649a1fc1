package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxJobs is how many calls may use one cache at a time.
const maxJobs = 32

// sharedCache returns the cache that has this key in caches, and adds one if there is none. The connectors of
// successive releases share a cache, so that a reload does not fetch everything again.
func sharedCache(caches *sync.Map, key string) *cache {
	c, _ := caches.LoadOrStore(key, &cache{jobs: semaphore.NewWeighted(maxJobs), mu: semaphore.NewWeighted(1)})
	return c.(*cache)
}

// cache is a bare clone of a repository's branches. Only a fetch writes to it.
type cache struct {
	holders atomic.Int64
	jobs    *semaphore.Weighted
	// fetches counts the fetches that have started.
	fetches atomic.Int64

	mu        *semaphore.Weighted // guards what follows
	dir       string
	lockFile  *os.File // locked while this process owns dir
	lastFetch int64    // the number of the latest successful fetch
}

// config is git's entire configuration, apart from credentials.
const config = `[core]
	repositoryFormatVersion = 0
	bare = true
	hooksPath = /dev/null
	attributesFile = /dev/null
	protectHFS = true
	protectNTFS = true
	quotePath = false
	# No copy is used after a crash.
	fsync = none
[gc]
	auto = 0
[maintenance]
	auto = false
[http]
	followRedirects = false
	# curl sends a request again if a connection that it has used before dies. The
	# second push would be turned down because of the first, and look like a refusal.
	version = HTTP/1.1
	extraHeader = Connection: close
`

// prepare creates the job's own folder, and ensures that the cache was fetched after the call began. Everything that
// the job creates stays in its folder, so no later call can build on a commit that was never pushed.
func (j *job) prepare() (err error) {
	c, fetchesBefore := j.cache, j.cache.fetches.Load()
	if err := c.mu.Acquire(j.ctx, 1); err != nil {
		return err
	}
	defer c.mu.Release(1)
	if _, statErr := os.Stat(filepath.Join(c.dir, "config")); c.dir == "" || statErr != nil {
		c.remove() // a cleaner of temporary files may have removed only part of it
		if err := c.create(); err != nil {
			c.remove()
			return err
		}
	}
	j.repository = c.dir
	if j.dir, err = os.MkdirTemp(c.dir, "job-"); err != nil {
		return err
	}
	if err := writeFiles(j.dir, map[string]string{"objects/info/alternates": "../../objects\n"}); err != nil {
		return err
	}
	if c.lastFetch > fetchesBefore {
		return nil // another job's fetch started after this call did
	}
	number := c.fetches.Add(1)
	_, err = j.gitRemote(nil, "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules",
		"--no-write-fetch-head", "--update-shallow", "--upload-pack="+j.serviceCommand("upload-pack"),
		"--", j.url, "+refs/heads/*:refs/heads/*")
	if err == nil {
		c.lastFetch = number
		return nil
	}
	// Git leaves a partial pack behind, and each retry would add another.
	for _, pack := range pathsWithPrefix(filepath.Join(c.dir, "objects", "pack"), "tmp_") {
		_ = os.Remove(pack)
	}
	return err
}

// A cache's folder has a name that starts with dirPrefix. The process that owns it keeps lockFileName in it locked.
const dirPrefix, lockFileName = "doorsill-git-", "doorsill.lock"

// create removes the caches of processes that were killed, and creates an empty one.
func (c *cache) create() (err error) {
	for _, dir := range pathsWithPrefix(os.TempDir(), dirPrefix) {
		// A cache without a config is still being created, and may not be locked yet.
		if _, err := os.Stat(filepath.Join(dir, "config")); err == nil && abandoned(filepath.Join(dir, lockFileName)) {
			_ = os.RemoveAll(dir)
		}
	}
	if c.dir, err = os.MkdirTemp("", dirPrefix); err != nil {
		return err
	}
	if c.lockFile, err = os.Create(filepath.Join(c.dir, lockFileName)); err != nil {
		return err
	}
	if err := lock(c.lockFile); err != nil {
		return err
	}
	return writeFiles(c.dir, map[string]string{"config": config, "HEAD": "ref: refs/none\n", "objects/info/.keep": "", "refs/.keep": ""})
}

func (c *cache) remove() {
	_ = c.lockFile.Close()
	_ = os.RemoveAll(c.dir)
	c.dir, c.lockFile, c.lastFetch = "", nil, 0
}

// pathsWithPrefix returns the paths of a folder's entries whose names start with prefix.
func pathsWithPrefix(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func writeFiles(dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return err
}

// wipe removes the cache once no job is using it. The next call creates a new one.
func (c *cache) wipe(ctx context.Context) {
	if err := c.jobs.Acquire(ctx, maxJobs); err != nil {
		return
	}
	defer c.jobs.Release(maxJobs)
	c.remove()
}
