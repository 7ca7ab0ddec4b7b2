// Package bucket keeps files in S3-compatible storage, and makes links to them that expire.
// Its errors hold no key and no link.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

const (
	// stallTimeout is how long the service may send nothing, and briefTimeout how long a small request may take.
	stallTimeout = time.Minute
	briefTimeout = 15 * time.Second
)

// Bucket is one folder of a bucket.
type Bucket struct {
	address      *url.URL
	name, folder string
	client       *minio.Client
	// signer sends nothing. It is nil if no links are given out.
	signer       *minio.Client
	linkLifetime time.Duration
}

func (b *Bucket) String() string { return httpclient.Redact(b.address) }

// Location is where a file is, for people.
func (b *Bucket) Location(file string) string {
	return strings.TrimSuffix(b.String(), "/") + "/" + file
}

// Info is what the service says of a file. Its Tag changes with the content.
type Info struct {
	Size     int64
	Tag      string
	Modified time.Time
}

// Stat fails with fs.ErrNotExist for a file that is not there.
func (b *Bucket) Stat(ctx context.Context, file string) (Info, error) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	found, err := b.client.StatObject(ctx, b.name, b.folder+file, minio.StatObjectOptions{})
	return Info{Size: found.Size, Tag: found.ETag, Modified: found.LastModified}, b.explain(err)
}

// Put makes a file appear whole or not at all. The service checks each part against its digest.
func (b *Bucket) Put(ctx context.Context, file string, content io.Reader, size int64) error {
	_, err := b.client.PutObject(ctx, b.name, b.folder+file, content, size, minio.PutObjectOptions{ContentType: "application/octet-stream", SendContentMd5: true})
	return b.explain(err)
}

// Remove succeeds for a file that is not there.
func (b *Bucket) Remove(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	if err := b.explain(b.client.RemoveObject(ctx, b.name, b.folder+file, minio.RemoveObjectOptions{})); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// RemoveParts removes what each Put of a file that broke off has left.
func (b *Bucket) RemoveParts(ctx context.Context, file string) error {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	return b.explain(b.client.RemoveIncompleteUpload(ctx, b.name, b.folder+file))
}

// List returns the names of the folder's files.
func (b *Bucket) List(ctx context.Context) (files []string, err error) {
	for found := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.folder}) {
		if found.Err != nil {
			return nil, b.explain(found.Err)
		}
		files = append(files, strings.TrimPrefix(found.Key, b.folder))
	}
	return files, b.explain(ctx.Err())
}

// Check finds out whether the bucket is there, and takes the key.
func (b *Bucket) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	for found := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: b.folder, MaxKeys: 1}) {
		return b.explain(found.Err)
	}
	return b.explain(ctx.Err())
}

// Link returns a URL from which anybody can fetch a file for a while, or nil if there are to be none.
func (b *Bucket) Link(ctx context.Context, file string) *url.URL {
	if b.signer == nil {
		return nil
	}
	link, _ := b.signer.PresignedGetObject(ctx, b.name, b.folder+file, b.linkLifetime, nil) // New has checked all that it does.
	return link
}

// Read returns a file's bytes from start up to end.
func (b *Bucket) Read(ctx context.Context, file string, start, end int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(start, end-1); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	content, _, header, err := minio.Core{Client: b.client}.GetObject(ctx, b.name, b.folder+file, options)
	if err != nil {
		cancel(nil)
		return nil, b.explain(err)
	}
	reply := &body{bucket: b, content: content, cancel: cancel, watchdog: time.AfterFunc(stallTimeout, func() { cancel(context.DeadlineExceeded) })}
	if start > 0 && header.Get("Content-Range") == "" {
		_ = reply.Close() // Nothing of it is of use.
		return nil, reason.BucketUnusable.Because("%s ignores ranges", b)
	}
	return reply, nil
}

// body is one reply, watched for stalls.
type body struct {
	bucket   *Bucket
	content  io.ReadCloser
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

func (b *body) Read(into []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	n, err := b.content.Read(into)
	if b.watchdog.Stop(); errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, b.bucket.explain(err)
}

func (b *body) Close() error {
	b.watchdog.Stop()
	defer b.cancel(nil)
	return b.content.Close()
}

// explain takes only the code from a refusal, since some services quote the request in their message.
func (b *Bucket) explain(err error) error {
	refusal, refused := errors.AsType[minio.ErrorResponse](err)
	switch {
	case err == nil || errors.Is(err, context.Canceled):
		return err
	case !refused:
		return reason.BucketUnusable.Because("%s", httpclient.Explain(b.address, err).Text).Then("check --s3-url and --s3-ca-file, and that the service runs")
	case refusal.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	}
	why := reason.BucketUnusable.Because("%s answers %d %s", b, refusal.StatusCode, cmp.Or(reason.Clip(refusal.Code, 60), http.StatusText(refusal.StatusCode)))
	switch {
	case refusal.Code == minio.NoSuchBucket:
		return why.Then("create the bucket, or correct --s3-url")
	case refusal.StatusCode >= http.StatusInternalServerError:
		return why.Then("check the service and its free space, and try again")
	}
	return why.Then("check the access key, its secret and its rights, --s3-region, and this machine's clock")
}
