package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"net"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"

	"pawl/internal/fleet/store"
)

const (
	// postgresWriters has room for a migration, which holds its lock on a second connection.
	postgresWriters = 2
	// writerLock is the key of the advisory lock that writers take: "pawl" in ASCII.
	writerLock = 0x7061776c
	channel    = "pawl_changes"
	// transactionTimeout ends a transaction whose server has vanished without a word.
	transactionTimeout = 30 * time.Minute
	// ackTimeout ends a connection whose other end acknowledges nothing, as after a failover.
	// Linux would send again for a quarter of an hour, while every write of the replica waits.
	ackTimeout = 20 * time.Second
)

// postgresSettings are set on each connection.
const postgresSettings = `SELECT
	set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'off' THEN 'on' ELSE current_setting('synchronous_commit') END, false),
	-- A replica that hangs while it is the writer must not stop the others for long.
	set_config('idle_in_transaction_session_timeout', '60s', false),
	set_config('jit', 'off', false)`

type postgres struct{ config *pgx.ConnConfig }

func openPostgres(address string) (*Store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	config.DialFunc = (&net.Dialer{Control: boundSilence}).DialContext
	open := func(connections int) *pool {
		db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, postgresSettings)
			return err
		}))
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return &pool{db: db}
	}
	return &Store{dialect: postgres{config}, reads: open(store.Readers), writes: open(postgresWriters)}, nil
}

func boundSilence(network, _ string, socket syscall.RawConn) (err error) {
	if network == "unix" {
		return nil
	}
	unreached := socket.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(ackTimeout.Milliseconds()))
	})
	return cmp.Or(unreached, err)
}

func (postgres) rewrite(query string) string {
	parts := strings.Split(strings.ReplaceAll(query, "IN ?", "= ANY(?)"), "?")
	for i := range len(parts) - 1 {
		parts[i] += "$" + strconv.Itoa(i+1)
	}
	return strings.Join(parts, "")
}

// recentRows keeps the planner from scanning a table whose size it has yet to learn. OFFSET stops it from making this a join.
func (postgres) recentRows(table string) string {
	return "devices d, LATERAL (SELECT * FROM " + table + " WHERE device = d.id AND campaign >= d.oldest OFFSET 0) r WHERE d.id IN ?"
}

func (postgres) list(values any) any { return values }

// insert sends each column as one array, so any number of rows is one round trip.
func (p postgres) insert(t *tx, into, onConflict string, rows [][]any) {
	columns, arrays := make([]any, len(rows[0])), make([]string, len(rows[0]))
	for i := range columns {
		switch plain(rows[0][i]).(type) {
		case string:
			columns[i], arrays[i] = gather[string](rows, i), "?::text[]"
		case int64:
			columns[i], arrays[i] = gather[int64](rows, i), "?::bigint[]"
		default:
			columns[i], arrays[i] = gather[[]byte](rows, i), "?::bytea[]"
		}
	}
	query := fmt.Sprintf("INSERT INTO %s SELECT * FROM unnest(%s) %s", into, strings.Join(arrays, ", "), onConflict)
	_, err := t.sql.ExecContext(t.ctx, p.rewrite(query), columns...)
	t.check(err)
}

func gather[Value any](rows [][]any, column int) []Value {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i], _ = plain(row[column]).(Value)
	}
	return values
}

func (postgres) begin(ctx context.Context, db *sql.DB, options *sql.TxOptions) (*sql.Tx, error) {
	return db.BeginTx(ctx, options)
}

// lock is fair by itself: PostgreSQL queues those who wait.
func (postgres) lock(t *tx) { t.exec("SELECT pg_advisory_xact_lock(?)", writerLock) }

func (postgres) announce(t *tx) { t.exec("NOTIFY " + channel) }

func (p postgres) listen(ctx context.Context, heard func()) error {
	conn, err := pgx.ConnectConfig(ctx, p.config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	// The first call is for whatever was announced while nobody listened.
	for _, err = conn.Exec(ctx, "LISTEN "+channel); err == nil; _, err = conn.WaitForNotification(ctx) {
		heard()
	}
	return err
}

func (postgres) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, transactionTimeout)
}

// migration sorts names by their bytes, as SQLite does, whatever the database's locale.
func (postgres) migration() migration {
	return migration{dialect: goose.DialectPostgres, locked: true,
		words: strings.NewReplacer("{name}", `TEXT COLLATE "C" NOT NULL`, "{bytes}", "BYTEA", "{clustered}", "")}
}
