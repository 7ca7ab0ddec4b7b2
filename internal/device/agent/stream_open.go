package agent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"pawl/internal/device/agent/download"
	"pawl/internal/platform/httpclient"
	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
)

// streamOpener is Bundles that can also reach a bundle without fetching it.
type streamOpener interface {
	OpenStream(context.Context, download.Request) (download.Stream, error)
}

// openStream reads a stream's manifest, and works out the least that RAUC must be given for it.
// All waiting on the network happens here, where it has a limit: RAUC sees only a small file.
func (a *Agent) openStream(ctx context.Context, pinned rauc.Source) (slot.Manifest, error) {
	opener, streams := a.Bundles.(streamOpener)
	if !streams {
		return slot.Manifest{}, errors.ErrUnsupported
	}
	stream, err := opener.OpenStream(ctx, a.bundle.request())
	if err != nil {
		return slot.Manifest{}, err
	}
	trailer, err := saveTrailer(a.Config.CacheDir(), stream.Trailer)
	if err != nil {
		return slot.Manifest{}, err
	}
	defer os.Remove(trailer)
	manifest, err := a.readManifest(ctx, rauc.Source{Location: trailer, ManifestHash: pinned.ManifestHash})
	if err != nil {
		return manifest, fmt.Errorf("%w (a stream takes a verity or crypt bundle)", err)
	}

	source := a.Stream(stream.URL)
	source.ManifestHash = pinned.ManifestHash
	fromFleet := len(source.Headers) > 0
	if a.bundle.needsStore && !mayHaveStoreBeside(a.bundle.location, stream.URL, fromFleet) {
		return manifest, errors.New("it is a casync bundle, and RAUC would find no chunks beside its URL")
	}
	if fromFleet && stream.TimedPass != "" {
		source.Headers = []string{"Authorization: " + stream.TimedPass}
	}
	if source.TLSCert != "" && servesWithoutKey(ctx, source) {
		source.TLSCert, source.TLSKey = "", ""
	}
	a.bundle.source = source
	return manifest, nil
}

// saveTrailer makes a file that RAUC takes for a bundle with nothing in it but the signed manifest.
// A device that streams may have no room even for that on its data partition.
func saveTrailer(cacheDir string, trailer []byte) (string, error) {
	const blockBytes = 4096
	content := append(make([]byte, blockBytes, blockBytes+len(trailer)), trailer...)
	if name, err := filepath.Abs(filepath.Join(cacheDir, "stream.trailer")); err == nil {
		if os.MkdirAll(cacheDir, 0o700) == nil && os.WriteFile(name, content, 0o600) == nil {
			return name, nil
		}
		_ = os.Remove(name) // There may be none.
	}
	file, err := os.CreateTemp("", "pawl-trailer")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name()) // The first error says more.
	}
	return file.Name(), err
}

// mayHaveStoreBeside reports whether a bundle's URL still leads to its chunks once RAUC has
// replaced the end of it. The fleet serves none, and a redirect to another name is to that one file.
func mayHaveStoreBeside(location, final string, fromFleet bool) bool {
	asked, askedErr := url.Parse(location)
	found, err := url.Parse(final)
	if askedErr != nil || err != nil || fromFleet {
		return false
	}
	return found.RawQuery == "" && found.Fragment == "" && path.Base(found.Path) == path.Base(asked.Path)
}

// servesWithoutKey reports whether the stream works with no client certificate. RAUC fetches
// as an unprivileged user, who should not have to read the device's key for nothing.
func servesWithoutKey(ctx context.Context, source rauc.Source) bool {
	transport, err := httpclient.NewTransport(httpclient.TLS{CAFile: source.TLSCA})
	if err != nil {
		return false
	}
	defer transport.CloseIdleConnections()
	headers := http.Header{}
	for _, header := range source.Headers {
		name, value, _ := strings.Cut(header, ": ")
		headers.Add(name, value)
	}
	return download.Serves(ctx, transport, source.Location, headers)
}
