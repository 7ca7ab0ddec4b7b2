package rauc

import (
	"slices"
	"sync"

	"github.com/godbus/dbus/v5"

	"pawl/internal/wire/reason"
)

// listener works out which Completed signal ends which install of ours.
//
// The signal names no install. But RAUC runs one at a time, and its main loop
// sends the reply to InstallBundle, later Completed, and only then stops being
// busy. So ours is the first from the same sender after that reply. The listener
// sees every message in bus order, before the connection hands it on: when a
// caller holds a reply that is not "busy", no Completed is still in a queue, and
// a reply that comes after its caller gave up still counts.
type listener struct {
	log      *completionLog
	onChange func()

	mu sync.Mutex
	// unsent and unanswered map InstallBundle calls to their transactions.
	unsent     map[*dbus.Message]string
	unanswered map[uint32]string
	current    install
	// completions counts the installs heard to end, whoever started them.
	completions int
}

// install is the last one that RAUC agreed to start for us.
type install struct {
	service, transaction string
	lastError            string
	ended, succeeded     bool
}

func newListener(log *completionLog, onChange func()) *listener {
	return &listener{log: log, onChange: onChange, unsent: map[*dbus.Message]string{}, unanswered: map[uint32]string{}}
}

// expect announces a call, whose serial number is known only as it is sent.
func (l *listener) expect(call *dbus.Message, transaction string) (done func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unsent[call] = transaction
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.unsent, call)
	}
}

func (l *listener) sending(message *dbus.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if transaction, expected := l.unsent[message]; expected {
		l.unanswered[message.Serial()] = transaction
	}
}

func (l *listener) received(message *dbus.Message) {
	if l.handle(message) {
		l.onChange()
	}
}

func (l *listener) handle(message *dbus.Message) (changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sender := header[string](message, dbus.FieldSender)
	if message.Type != dbus.TypeSignal {
		l.answered(sender, message)
		return false
	}
	ours := sender == l.current.service
	switch header[string](message, dbus.FieldInterface) + "." + header[string](message, dbus.FieldMember) {
	case busName + ".NameOwnerChanged":
		return true
	case installerInterface + ".Completed":
		l.completions++
		if ours {
			l.completed(message)
		}
		return true
	case propertiesInterface + ".PropertiesChanged":
		if ours {
			l.propertiesChanged(message)
		}
	}
	return false
}

func (l *listener) answered(sender string, reply *dbus.Message) {
	serial := header[uint32](reply, dbus.FieldReplySerial)
	transaction, expected := l.unanswered[serial]
	delete(l.unanswered, serial)
	if expected && reply.Type == dbus.TypeMethodReply {
		l.current = install{service: sender, transaction: transaction}
		l.log.forget(transaction)
	}
}

func (l *listener) completed(signal *dbus.Message) {
	var result int32
	if l.current.ended || dbus.Store(signal.Body, &result) != nil {
		return
	}
	l.current.ended, l.current.succeeded = true, result == 0
	l.publish()
}

// propertiesChanged catches LastError as it passes, since the next install
// clears it. RAUC announces it before Completed or in the very next change.
func (l *listener) propertiesChanged(signal *dbus.Message) {
	var iface string
	var changes dictionary
	var invalidated []string
	if dbus.Store(signal.Body, &iface, &changes, &invalidated) != nil {
		return
	}
	if text := field[string](changes, "LastError"); text != "" {
		l.current.lastError = reason.Redact(text)
	}
	if l.current.ended {
		l.publish()
		l.current = install{}
	}
}

func (l *listener) publish() {
	completion := Completion{Succeeded: l.current.succeeded}
	if !completion.Succeeded {
		completion.Error = l.current.lastError
	}
	l.log.record(l.current.transaction, completion)
}

func (l *listener) completionCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.completions
}

const maxCompletions = 32

// completionLog holds the latest completions. It outlasts a connection.
type completionLog struct {
	mu     sync.Mutex
	recent []loggedCompletion
}

type loggedCompletion struct {
	transaction string
	Completion
}

func (c *completionLog) record(transaction string, completion Completion) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(transaction); i >= 0 {
		c.recent[i].Completion = completion
		return
	}
	c.recent = append(c.recent[max(len(c.recent)+1-maxCompletions, 0):], loggedCompletion{transaction, completion})
}

func (c *completionLog) forget(transaction string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(transaction); i >= 0 {
		c.recent = slices.Delete(c.recent, i, i+1)
	}
}

func (c *completionLog) of(transaction string) (Completion, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := c.index(transaction); i >= 0 {
		return c.recent[i].Completion, true
	}
	return Completion{}, false
}

func (c *completionLog) index(transaction string) int {
	return slices.IndexFunc(c.recent, func(known loggedCompletion) bool { return known.transaction == transaction })
}
