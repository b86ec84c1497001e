package programs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// release is one file that a program's makers publish.
type release struct {
	id        string // names its cache entry
	url       string
	checksums string // the URL of its published SHA-256
	format    format
	programs  []string
	// unavailable says why there is no such file for this system.
	unavailable string
}

// install unpacks nothing until the download has matched its checksum.
func (r release) install(ctx context.Context, client *http.Client, dir string) error {
	var list strings.Builder
	if err := download(ctx, client, r.checksums, &list); err != nil {
		return err
	}
	want := checksumOf(path.Base(r.url), list.String())
	if want == "" {
		return fmt.Errorf("%s has no checksum for %s", r.checksums, path.Base(r.url))
	}

	bin := filepath.Join(dir, "bin")
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "download"))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	hash := sha256.New()
	if err := download(ctx, client, r.url, io.MultiWriter(file, hash)); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); !strings.EqualFold(got, want) {
		return fmt.Errorf("%s has the checksum %s, but %s is published", r.url, got, want)
	}
	if err := unpack(file, r.format, r.programs, bin); err != nil {
		return fmt.Errorf("unpack %s: %w", r.url, err)
	}
	return nil
}

// checksumOf reads both published forms: a lone sum, and sha256sum's output.
func checksumOf(file, list string) string {
	if fields := strings.Fields(list); len(fields) == 1 {
		return fields[0]
	}
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == file {
			return fields[0]
		}
	}
	return ""
}

func download(ctx context.Context, client *http.Client, url string, to io.Writer) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: %s", url, resp.Status)
	}
	if _, err := io.Copy(to, resp.Body); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	return nil
}
