package git

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// maxJobs is how many calls may work in one cache at a time.
const maxJobs = 32

// caches lets the connectors of successive releases share a copy, so that a reload fetches nothing anew.
type caches struct {
	mu  sync.Mutex
	all map[string]*cache
}

func (c *caches) of(key string) *cache {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all[key] == nil {
		c.all[key] = &cache{jobs: semaphore.NewWeighted(maxJobs), turn: semaphore.NewWeighted(1)}
	}
	return c.all[key]
}

// cache is a bare copy of a repository's branches. Only a fetch writes to it.
type cache struct {
	holders atomic.Int64
	jobs    *semaphore.Weighted
	// begun counts the fetches.
	begun atomic.Int64

	turn    *semaphore.Weighted // guards what follows
	dir     string
	claim   *os.File // held while dir is ours
	fetched int64    // the number of the latest fetch that went well
}

// config is all the configuration that git has, but for credentials.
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

// enter gives the job a folder of its own, in a cache that is no older than the call.
// What the job makes stays in that folder, so no later call can build on an unsent commit.
func (j *job) enter() (err error) {
	c, asked := j.cache, j.cache.begun.Load()
	if err := c.turn.Acquire(j.ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	if _, gone := os.Stat(filepath.Join(c.dir, "config")); c.dir == "" || gone != nil {
		c.remove() // whatever a sweep of old temporary files has left
		if err := c.make(); err != nil {
			c.remove()
			return err
		}
	}
	j.repository = c.dir
	if j.dir, err = os.MkdirTemp(c.dir, "job-"); err != nil {
		return err
	}
	if err := fill(j.dir, map[string]string{"objects/info/alternates": "../../objects\n"}); err != nil || c.fetched > asked {
		return err
	}
	number := c.begun.Add(1)
	_, err = j.reach(nil, "fetch", "--quiet", "--prune", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow",
		"--upload-pack="+j.serving("upload-pack"), "--", j.url, "+refs/heads/*:refs/heads/*")
	if err == nil {
		c.fetched = number
		return nil
	}
	// Git leaves what it had of a pack, and each retry would add as much.
	for _, pack := range starting(filepath.Join(c.dir, "objects", "pack"), "tmp_") {
		_ = os.Remove(pack)
	}
	return err
}

// A copy's folder begins with prefix, and its process holds claimFile in it.
const prefix, claimFile = "doorsill-git-", "doorsill.lock"

// make removes the copies of processes that were killed, and starts an empty one.
func (c *cache) make() (err error) {
	for _, dir := range starting(os.TempDir(), prefix) {
		// One with no config is still being made, and may not be claimed yet.
		if _, err := os.Stat(filepath.Join(dir, "config")); err == nil && abandoned(filepath.Join(dir, claimFile)) {
			_ = os.RemoveAll(dir)
		}
	}
	if c.dir, err = os.MkdirTemp("", prefix); err != nil {
		return err
	}
	if c.claim, err = os.Create(filepath.Join(c.dir, claimFile)); err != nil {
		return err
	}
	return cmp.Or(lock(c.claim), fill(c.dir, map[string]string{"config": config, "HEAD": "ref: refs/none\n", "objects/info/.keep": "", "refs/.keep": ""}))
}

func (c *cache) remove() {
	_, _ = c.claim.Close(), os.RemoveAll(c.dir)
	c.dir, c.claim, c.fetched = "", nil, 0
}

// starting gives the paths of those in a folder whose names begin so.
func starting(dir, prefix string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func fill(dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600))
	}
	return err
}

// wipe removes the copy once no job is in it. The next call makes another.
func (c *cache) wipe(ctx context.Context) {
	if c.jobs.Acquire(ctx, maxJobs) == nil {
		c.remove()
		c.jobs.Release(maxJobs)
	}
}
