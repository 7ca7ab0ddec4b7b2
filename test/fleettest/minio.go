package fleettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"pawl/internal/fleet/bucket"
	"pawl/test/rig/rigtest"
)

const (
	bucketAccessKey = "pawl-test-key"
	bucketSecret    = "pawl-test-secret"
)

// objectStore is this process's MinIO, on loopback.
var objectStore struct {
	start   sync.Once
	err     error
	dir     string
	address string
	stop    func()
	buckets atomic.Int64
}

// Bucket is a new bucket in a real MinIO. Options name a folder in it.
type Bucket struct {
	Options bucket.Options
	Client  minio.Core
	Name    string
	t       testing.TB
}

// NewBucket starts MinIO if need be, or leaves the test out. The package's TestMain must call Main.
func NewBucket(t testing.TB) *Bucket {
	t.Helper()
	objectStore.start.Do(func() { objectStore.err = startMinIO() })
	if objectStore.err != nil {
		rigtest.Unavailable(t, objectStore.err.Error())
	}
	b := &Bucket{Name: fmt.Sprint("bucket-", objectStore.buckets.Add(1)), t: t}
	b.Client = *Get(minio.NewCore(objectStore.address, &minio.Options{Creds: credentials.NewStaticV4(bucketAccessKey, bucketSecret, ""), Region: "us-east-1"}))(t)
	rigtest.Must(t, b.Client.MakeBucket(t.Context(), b.Name, minio.MakeBucketOptions{}))
	b.Options = bucket.Options{URL: "http://" + objectStore.address + "/" + b.Name + "/fleet", AccessKey: bucketAccessKey, SecretKey: bucketSecret}
	return b
}

// Keys lists the bucket's objects.
func (b *Bucket) Keys() (keys []string) {
	b.t.Helper()
	for object := range b.Client.ListObjectsIter(b.t.Context(), b.Name, minio.ListObjectsOptions{Recursive: true}) {
		rigtest.Must(b.t, object.Err)
		keys = append(keys, object.Key)
	}
	return keys
}

// Front returns the URL of a proxy before MinIO. through may pass a request on to it, or not.
func (b *Bucket) Front(through func(w http.ResponseWriter, r *http.Request, minio http.Handler)) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: objectStore.address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { through(w, r, proxy) }))
	b.t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
	})
	return front.URL
}

// Behind returns options that reach the bucket through Front.
func (b *Bucket) Behind(through func(w http.ResponseWriter, r *http.Request, minio http.Handler)) bucket.Options {
	options := b.Options
	options.URL = b.Front(through) + "/" + b.Name + "/fleet"
	return options
}

func startMinIO() (err error) {
	program, err := exec.LookPath("minio")
	if cache, _ := os.UserCacheDir(); err != nil { // Without one, it is not found either.
		if program, err = exec.LookPath(filepath.Join(cache, "pawl/minio/bin/minio")); err != nil {
			return errors.New("the tests of buckets need MinIO: run make packages")
		}
	}
	if objectStore.dir, err = os.MkdirTemp("", "pawl-minio"); err != nil {
		return err
	}
	// MinIO cannot choose its own port, and another process may take a free one first.
	for range 3 {
		if err = runMinIO(program); err == nil {
			break
		}
	}
	return err
}

func runMinIO(program string) error {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	objectStore.address = free.Addr().String()
	if err := free.Close(); err != nil {
		return err
	}
	server := exec.Command(program, "server", "--quiet", "--address", objectStore.address, "--certs-dir", "certs", "data")
	server.Dir, server.SysProcAttr = objectStore.dir, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	server.Env = []string{
		"HOME=" + objectStore.dir, "MINIO_ROOT_USER=" + bucketAccessKey, "MINIO_ROOT_PASSWORD=" + bucketSecret, "MINIO_BROWSER=off", "MINIO_UPDATE=off",
	}
	var output bytes.Buffer
	server.Stdout, server.Stderr = &output, &output
	started, ended := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // Pdeathsig fires when the starting thread ends.
		defer close(ended)
		started <- server.Start()
		_ = server.Wait() // It ends by a signal.
	}()
	if err := <-started; err != nil {
		return err
	}
	objectStore.stop = func() { _ = server.Process.Kill(); <-ended }
	ready := false
	rigtest.Await(func() bool {
		select {
		case <-ended:
			return true
		default:
			ready = isMinIOReady()
			return ready
		}
	})
	if !ready {
		objectStore.stop()
		return fmt.Errorf("MinIO did not start: %s", &output)
	}
	return nil
}

func isMinIOReady() bool {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+objectStore.address+"/minio/health/cluster", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func stopMinIO() {
	if objectStore.stop != nil {
		objectStore.stop()
	}
	_ = os.RemoveAll(objectStore.dir) // It is a temporary directory.
}
