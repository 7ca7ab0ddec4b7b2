package bucket

import (
	"cmp"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

const (
	// DefaultLinkLifetime is short, since a link need only last until its download begins.
	DefaultLinkLifetime = 15 * time.Minute
	// maxLinkLifetime is the protocol's.
	maxLinkLifetime = 7 * 24 * time.Hour
	defaultRegion   = "us-east-1"
	maxKeyBytes     = 1024
)

// Options name a bucket. Nothing is taken from anywhere else, such as a home directory or a metadata service.
type Options struct {
	// URL is https://HOST/BUCKET, with any folder after it.
	URL                  string
	AccessKey, SecretKey string
	Region               string
	// CAFile replaces the system's certificate authorities.
	CAFile string

	// PublicURL is https://HOST, if devices reach the service under another name.
	PublicURL    string
	LinkLifetime time.Duration
	// Relay gives out no links.
	Relay bool
}

// New checks the options. It sends nothing yet. No error quotes a URL or a key, either of which may be a misplaced secret.
func New(options Options) (*Bucket, error) {
	address, isPlain := parseURL(options.URL)
	if !isPlain {
		return nil, reason.Usage.Because("--s3-url must be like https://s3.example.com/BUCKET/FOLDER, with no password or query")
	}
	name, folder, _ := strings.Cut(strings.Trim(address.Path, "/"), "/")
	if s3utils.CheckValidBucketName(name) != nil {
		return nil, reason.Usage.Because("--s3-url names no valid bucket after its host").Then("write it like https://s3.example.com/BUCKET/FOLDER")
	}
	if folder != "" {
		folder += "/"
	}
	public, isPlain := parseURL(cmp.Or(options.PublicURL, httpclient.Origin(address)))
	lifetime := cmp.Or(options.LinkLifetime, DefaultLinkLifetime)
	switch {
	case !isPlain || strings.Trim(public.Path, "/") != "":
		return nil, reason.Usage.Because("--s3-public-url must be like https://downloads.example.com, with no path")
	case lifetime < time.Second || lifetime > maxLinkLifetime:
		return nil, reason.Usage.Because("--s3-link-lifetime must be from 1s to 7 days")
	case options.AccessKey == "" || options.SecretKey == "":
		return nil, reason.Usage.Because("the bucket needs an access key and its secret").Then("give --s3-access-key and --s3-secret-file")
	case !isKey(options.AccessKey) || !isKey(options.SecretKey):
		return nil, reason.Usage.Because("the bucket's access key and its secret must each be one line of ASCII, of at most %d bytes", maxKeyBytes)
	}
	options.Region = cmp.Or(options.Region, s3utils.GetRegionFromURL(*address), defaultRegion)
	b := &Bucket{address: address, name: name, folder: folder, linkLifetime: lifetime}
	var err error
	if b.client, err = newClient(address, options); err == nil && !options.Relay {
		b.signer, err = newClient(public, options)
	}
	return b, err
}

func parseURL(text string) (address *url.URL, isPlain bool) {
	address, err := url.Parse(text)
	if err != nil {
		return nil, false
	}
	return address, httpclient.IsHTTP(address) && address.Host != "" && address.User == nil && address.RawQuery == "" && address.Fragment == ""
}

func isKey(text string) bool {
	return len(text) <= maxKeyBytes && !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) })
}

func newClient(address *url.URL, options Options) (*minio.Client, error) {
	transport, err := httpclient.NewTransport(httpclient.TLS{CAFile: options.CAFile})
	if err != nil {
		return nil, err
	}
	// Streams ask for many small ranges, whose offsets are those of the bundle itself.
	transport.MaxIdleConnsPerHost, transport.DisableCompression, transport.ResponseHeaderTimeout = 64, true, stallTimeout
	client, err := minio.New(address.Host, &minio.Options{
		Creds: credentials.NewStaticV4(options.AccessKey, options.SecretKey, ""), Secure: address.Scheme == "https",
		Region: options.Region, Transport: transport, MaxRetries: 3,
	})
	if err != nil {
		return nil, reason.Usage.Because("%s is no address of an S3 service", httpclient.Origin(address))
	}
	return client, nil
}
