package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a text file that must not be empty. It also accepts UTF-16 with a byte order mark, which PowerShell's
// redirection writes.
func readText(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	const limit = 32 << 20
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), limit))
	if len(text) == limit {
		err = fmt.Errorf("%s is larger than %d MiB", path, limit>>20)
	} else if err == nil && strings.TrimSpace(string(text)) == "" {
		err = errors.New(path + " is empty")
	}
	return string(text), err
}

func fileExists(path string) bool { _, err := os.Stat(path); return err == nil }

// createFile writes a new file, and fails if it already exists.
func (a *app) createFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.Write(content)
	closeErr := f.Close()
	if err := cmp.Or(err, closeErr); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	a.out.Line("Wrote %s.", path)
	return nil
}

func copyFile(path, to string) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
