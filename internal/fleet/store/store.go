// Package store is what the service needs of a database: the interface, and the
// rows that cross it. Package sqlstore implements it on SQLite and PostgreSQL,
// and package memstore in memory. The tests here hold all three to one contract.
//
// Writers take turns, across all replicas. So a report, the tallies that it
// changes and the halt that follows from them are one commit, no generation can be
// given out twice, and every commit has a serial number by which replicas follow.
// Throughput comes from putting many reports into one commit.
package store

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/reason"
)

// Readers is how many reads a store runs at once, at least.
const Readers = 8

// Store is a fleet's database. It is safe for concurrent use.
type Store interface {
	// Read calls use with one consistent view of the database.
	Read(ctx context.Context, use func(Tx) error) error
	// Write calls use as the only writer, and commits durably unless it fails.
	// Once begun, it goes on even if the context ends.
	Write(ctx context.Context, use func(Tx) error) error
	// Listen calls heard whenever another replica may have committed, until the context ends.
	Listen(ctx context.Context, heard func())
	// Transactions counts those begun since the store was opened.
	Transactions() (reads, writes uint64)
	Close() error
}

// Tx is a transaction. It sees its own writes. After an error it cannot commit.
type Tx interface {
	CommitTx
	StateTx
	DeviceTx
	MemberTx
	AmongTx
	UpkeepTx
	AuditTx
	QueueTx
	HistoryTx
	NeedTx
	WebhookTx
	TokenTx
	SignInTx
}

// Failure words a database's error as a reason. It keeps nil.
func Failure(err error) error {
	if err == nil {
		return nil
	}
	return reason.BadDatabase.Because("the database: %v", err)
}

// Encode makes the JSON document that a value is stored as. Equal values give equal text.
func Encode[Value any](value Value) (string, error) {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return string(encoded), Failure(err)
}

// Decode reads a document that Encode made.
func Decode[Value any](document string) (value Value, err error) {
	err = json.Unmarshal([]byte(document), &value)
	return value, Failure(err)
}

// Storable replaces what PostgreSQL refuses in a text.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
