package datadir

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"sync"
	"time"

	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// database is a place in PostgreSQL.
type database struct{ *sqlstore.Store }

func (database) copyName() string { return "the copy in the server's database" }

func (d database) stamp(ctx context.Context, sum digest.SHA256) (service.CopyStamp, error) {
	size, err := d.ContentSize(ctx, sum)
	if err == nil && size == 0 {
		err = fs.ErrNotExist
	}
	return service.CopyStamp{Size: size}, err
}

func (d database) open(ctx context.Context, bundle statement.Artifact) (io.ReadSeekCloser, error) {
	return newRemoteCopy(bundle.Size, func(start, _ int64) (io.ReadCloser, error) {
		chunk, err := d.ContentAt(ctx, bundle.SHA256, start)
		return io.NopCloser(bytes.NewReader(chunk)), err
	}), nil
}

func (d database) put(ctx context.Context, bundle statement.Artifact, content io.Reader) error {
	return d.PutContent(ctx, bundle.SHA256, content)
}

func (d database) remove(ctx context.Context, sum digest.SHA256) error {
	return d.RemoveContent(ctx, sum)
}

func (d database) list(ctx context.Context) ([]digest.SHA256, error) { return d.Contents(ctx) }

// objects is a place in a bucket. It remembers its stamps for a while, since each request to it costs.
type objects struct {
	*bucket.Bucket
	stampLifetime time.Duration
	stamps        sync.Map
}

type recentStamp struct {
	service.CopyStamp
	at time.Time
}

func (*objects) copyName() string { return "the copy in the bucket" }

func (o *objects) stamp(ctx context.Context, sum digest.SHA256) (stamp service.CopyStamp, err error) {
	info, err := o.Stat(ctx, fileName(sum))
	if err == nil {
		stamp = service.CopyStamp{Size: info.Size, ChangedAt: info.Modified.UnixNano(), Tag: info.Tag}
	}
	if ctx.Err() == nil {
		o.stamps.Store(sum, recentStamp{stamp, time.Now()})
	}
	return stamp, err
}

// recentStamp is zero if the copy was missing, or the bucket did not answer.
func (o *objects) recentStamp(sum digest.SHA256) (stamp service.CopyStamp, isRecent bool) {
	stored, _ := o.stamps.Load(sum)
	last, _ := stored.(recentStamp)
	return last.CopyStamp, time.Since(last.at) < o.stampLifetime
}

func (o *objects) open(ctx context.Context, bundle statement.Artifact) (io.ReadSeekCloser, error) {
	file := fileName(bundle.SHA256)
	content := newRemoteCopy(bundle.Size, func(start, end int64) (io.ReadCloser, error) { return o.Read(ctx, file, start, end) })
	content.link = func() *url.URL { return o.Link(ctx, file) }
	return content, nil
}

func (o *objects) put(ctx context.Context, bundle statement.Artifact, content io.Reader) error {
	defer o.stamps.Delete(bundle.SHA256)
	return o.Put(ctx, fileName(bundle.SHA256), content, bundle.Size)
}

func (o *objects) remove(ctx context.Context, sum digest.SHA256) error {
	defer o.stamps.Delete(sum)
	return o.Remove(ctx, fileName(sum))
}

func (o *objects) list(ctx context.Context) ([]digest.SHA256, error) {
	names, err := o.List(ctx)
	return sumsOf(names, bundleSuffix), err
}

// remoteCopy is a service.RemoteCopy. It asks for nothing until it is read.
type remoteCopy struct {
	// request returns bytes from start on. It may stop before end.
	request       func(start, end int64) (io.ReadCloser, error)
	link          func() *url.URL
	size, at, end int64

	// reply is nil between requests, and began at replyStart.
	reply      io.ReadCloser
	replyStart int64
}

func newRemoteCopy(size int64, request func(start, end int64) (io.ReadCloser, error)) *remoteCopy {
	return &remoteCopy{request: request, link: func() *url.URL { return nil }, size: size}
}

func (r *remoteCopy) Link() *url.URL { return r.link() }

func (r *remoteCopy) ExpectEnd(end int64) { r.end = min(end, r.size) }

func (r *remoteCopy) Read(into []byte) (n int, err error) {
	for n == 0 && len(into) > 0 && err == nil {
		n, err = r.readReply(into)
	}
	return n, err
}

func (r *remoteCopy) readReply(into []byte) (n int, err error) {
	if r.at >= r.size {
		return 0, io.EOF
	}
	if r.reply == nil {
		if r.end <= r.at {
			r.end = r.size
		}
		if r.reply, err = r.request(r.at, r.end); err != nil {
			r.reply = nil
			return 0, err
		}
		r.replyStart = r.at
	}
	n, err = r.reply.Read(into)
	if r.at += int64(n); errors.Is(err, io.EOF) && r.at > r.replyStart {
		return n, r.Close()
	}
	return n, err
}

func (r *remoteCopy) Seek(offset int64, whence int) (int64, error) {
	switch whence {
	case io.SeekCurrent:
		offset += r.at
	case io.SeekEnd:
		offset += r.size
	}
	r.at = offset
	return r.at, r.Close()
}

func (r *remoteCopy) Close() error {
	reply := r.reply
	if r.reply = nil; reply == nil {
		return nil
	}
	return reply.Close()
}
