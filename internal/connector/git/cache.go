package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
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
	fetched int64 // the number of the latest fetch that went well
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
		_ = os.RemoveAll(c.dir) // whatever a sweep of old temporary files has left
		if c.dir, err = os.MkdirTemp("", "doorsill-git-"); err != nil {
			return err
		}
		c.fetched = 0
		if err := fill(c.dir, map[string]string{"config": config, "HEAD": "ref: refs/none\n", "objects/info/.keep": "", "refs/.keep": ""}); err != nil {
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
	}
	return err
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
		_ = os.RemoveAll(c.dir)
		c.dir = ""
		c.jobs.Release(maxJobs)
	}
}
