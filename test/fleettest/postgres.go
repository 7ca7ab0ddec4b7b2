package fleettest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"pawl/test/rig/rigtest"
)

// nobody runs the server in place of root, as which PostgreSQL refuses to start.
const nobody = 65534

// cluster is this process's PostgreSQL. It listens only on a socket in dir.
var cluster struct {
	start     sync.Once
	err       error
	dir       string
	stop      func()
	databases atomic.Int64
}

// Main runs a package's tests, and then stops what they started.
func Main(m *testing.M) {
	rigtest.Main(m)
	stopMinIO()
	if cluster.stop != nil {
		cluster.stop()
	}
	_ = os.RemoveAll(cluster.dir) // It is a temporary directory.
}

// OnBoth runs a test on SQLite, for which database is empty, and on PostgreSQL.
func OnBoth(t *testing.T, test func(t *testing.T, database string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, "") })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, Postgres(t)) })
}

// Postgres returns the URL of a new, empty database. The package's TestMain must call Main.
func Postgres(t testing.TB) string {
	t.Helper()
	RequirePostgres(t)
	database, err := NewDatabase()
	rigtest.Must(t, err)
	return database
}

// RequirePostgres starts PostgreSQL if need be, or leaves the test out.
func RequirePostgres(t testing.TB) {
	t.Helper()
	cluster.start.Do(func() { cluster.err = startCluster() })
	if cluster.err != nil {
		rigtest.Unavailable(t, cluster.err.Error())
	}
	rigtest.Eventually(t, "PostgreSQL to answer", func() bool { return administer("SELECT 1") == nil })
}

// NewDatabase is Postgres for a caller that has called RequirePostgres.
func NewDatabase() (database string, err error) {
	name := fmt.Sprint("fleet_", cluster.databases.Add(1))
	return address(name), administer("CREATE DATABASE " + name)
}

// CopyDatabase replaces one database with a copy of another, which nobody may be
// using. Whoever is connected to the first is thrown out.
func CopyDatabase(to, from string) error {
	name := func(database string) string {
		parsed, _ := url.Parse(database) // It came from address.
		return parsed.Path[1:]
	}
	return administer("DROP DATABASE "+name(to)+" WITH (FORCE)", "CREATE DATABASE "+name(to)+" TEMPLATE "+name(from))
}

func address(name string) string {
	return "postgres://pawl@/" + name + "?host=" + url.QueryEscape(cluster.dir)
}

func administer(statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, address("postgres"))
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err = conn.Exec(ctx, statement); err != nil {
			break
		}
	}
	return errors.Join(err, conn.Close(ctx))
}

func startCluster() (err error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // The pattern is valid.
	if len(installed) == 0 {
		return errors.New("the fleet's tests need Debian's postgresql: run make packages")
	}
	if cluster.dir, err = os.MkdirTemp("", "pawl-postgres"); err != nil {
		return err
	}
	// SIGQUIT is PostgreSQL's immediate shutdown.
	owner := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT}
	if os.Geteuid() == 0 {
		owner.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(cluster.dir, nobody, nobody); err != nil {
			return err
		}
	}
	program := func(name string, args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(installed[len(installed)-1], name), append(args, "-D", "data")...)
		command.Dir, command.SysProcAttr = cluster.dir, owner
		return command
	}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		runtime.LockOSThread() // Pdeathsig fires when the starting thread ends.
		defer close(ended)
		if output, err := program("initdb", "--username=pawl", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
			started <- fmt.Errorf("initdb: %w: %s", err, output)
			return
		}
		server := program("postgres", "-k", cluster.dir, "-c", "listen_addresses=", "-c", "max_connections=500")
		err := server.Start()
		if err == nil {
			cluster.stop = func() { _ = server.Process.Signal(syscall.SIGQUIT); <-ended }
		}
		started <- err
		_ = server.Wait() // It ends by a signal.
	}()
	return <-started
}
