package bus

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/godbus/dbus/v5"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	propertiesInterface = daemon + ".Properties"
	introspectable      = daemon + ".Introspectable"
)

// ownXML is shipped as a file too, for the generators of client code.
//
//go:embed org.pawl.Agent1.xml
var ownXML string

const (
	introspectableXML = `<interface name="` + introspectable + `">
<method name="Introspect"><arg name="xml_data" type="s" direction="out"/></method>
</interface>
<interface name="` + daemon + `.Peer">
<method name="Ping"/>
<method name="GetMachineId"><arg name="machine_uuid" type="s" direction="out"/></method>
</interface>
`
	propertiesXML = `<interface name="` + propertiesInterface + `">
<method name="Get"><arg name="interface_name" type="s" direction="in"/><arg name="property_name" type="s" direction="in"/><arg name="value" type="v" direction="out"/></method>
<method name="GetAll"><arg name="interface_name" type="s" direction="in"/><arg name="properties" type="a{sv}" direction="out"/></method>
<method name="Set"><arg name="interface_name" type="s" direction="in"/><arg name="property_name" type="s" direction="in"/><arg name="value" type="v" direction="in"/></method>
<signal name="PropertiesChanged"><arg name="interface_name" type="s"/><arg name="changed_properties" type="a{sv}"/><arg name="invalidated_properties" type="as"/></signal>
</interface>
`
)

// object answers the calls of one connection. The library's Export would find its methods
// by reflection, and the linker could then drop no method from the whole program.
type object struct {
	service *Service
	// ctx is the agent's: a call that has begun goes on if the bus is lost.
	ctx  context.Context
	conn *dbus.Conn
}

// LookupObject implements dbus.Handler. The paths above the object exist so that tools can walk down to it.
func (o *object) LookupObject(path dbus.ObjectPath) (dbus.ServerObject, bool) {
	return &call{object: o, path: string(path)}, true
}

// call is one method call. It gathers its address as the library looks each part up.
type call struct {
	*object
	path, iface, member, sender string
	signature                   string
}

// LookupInterface implements dbus.ServerObject.
func (c *call) LookupInterface(name string) (dbus.Interface, bool) {
	c.iface = name
	return c, true
}

// LookupMethod implements dbus.Interface.
func (c *call) LookupMethod(name string) (dbus.Method, bool) {
	c.member = name
	return c, true
}

// DecodeArguments implements dbus.ArgumentDecoder, which leaves the next four methods of dbus.Method unused.
func (c *call) DecodeArguments(_ *dbus.Conn, sender string, message *dbus.Message, args []any) ([]any, error) {
	signature, _ := message.Headers[dbus.FieldSignature].Value().(dbus.Signature)
	c.sender, c.signature = sender, signature.String()
	return args, nil
}

func (*call) NumArguments() int     { return 0 }
func (*call) NumReturns() int       { return 0 }
func (*call) ArgumentValue(int) any { return nil }
func (*call) ReturnValue(int) any   { return nil }

// methods have distinct names, so a caller may leave out the interface. Each gets arguments of its signature.
var methods = map[string]struct {
	iface, signature string
	answer           func(c *call, args []any) ([]any, error)
}{
	"Introspect": {introspectable, "", (*call).introspect},
	"Get":        {propertiesInterface, "ss", (*call).property},
	"GetAll":     {propertiesInterface, "s", (*call).property},
	"Set":        {propertiesInterface, "ssv", (*call).property},
	"Approve":    {Name, "t", (*call).approve},
	"Confirm":    {Name, "", (*call).confirm},
	"CheckIn":    {Name, "", (*call).checkIn},
}

// Call implements dbus.Method.
func (c *call) Call(args ...any) ([]any, error) {
	method, known := methods[c.member]
	switch {
	case c.path != Path && (c.child() == "" || c.member != "Introspect"):
		return nil, standardError("UnknownObject", "the agent's object is %s", Path)
	case !known || (c.iface != "" && c.iface != method.iface):
		return nil, standardError("UnknownMethod", "the agent has no method %s.%s", c.iface, c.member)
	case c.signature != method.signature:
		return nil, standardError("InvalidArgs", "%s takes arguments of the types %q, not %q", c.member, method.signature, c.signature)
	}
	return method.answer(c, args)
}

// child is the next name on the way from the call's path down to the object, if it lies on that way.
func (c *call) child() string {
	below, above := strings.CutPrefix(Path, strings.TrimSuffix(c.path, "/")+"/")
	if !above {
		return ""
	}
	child, _, _ := strings.Cut(below, "/")
	return child
}

func (c *call) introspect([]any) ([]any, error) {
	if c.path == Path {
		return []any{"<node>\n" + introspectableXML + propertiesXML + strings.TrimPrefix(ownXML, "<node>\n")}, nil
	}
	return []any{"<node>\n" + introspectableXML + `<node name="` + c.child() + "\"/>\n</node>\n"}, nil
}

// property answers from memory, so that no reader waits for a record's lock or holds it.
func (c *call) property(args []any) ([]any, error) {
	c.service.mu.Lock()
	all := c.service.shown
	c.service.mu.Unlock()
	switch args[0] {
	case Name, "":
	case propertiesInterface, introspectable, daemon + ".Peer":
		all = properties{}
	default:
		return nil, standardError("UnknownInterface", "the agent has no interface %q", args[0])
	}
	if c.member == "GetAll" {
		return []any{all}, nil
	}
	name, _ := args[1].(string)
	value, known := all[name]
	if !known {
		return nil, standardError("UnknownProperty", "the agent has no property %q", name)
	} else if c.member == "Set" {
		return nil, standardError("PropertyReadOnly", "%s cannot be set", name)
	}
	return []any{value}, nil
}

func (c *call) approve(args []any) ([]any, error) {
	// To the command line, zero means whatever is desired. A screen must name what it showed.
	generation, _ := args[0].(uint64)
	if generation == 0 {
		return nil, standardError("InvalidArgs", "0 is no generation; pass the property Generation as it was shown")
	}
	var user uint32
	by := "an application"
	// A caller that wants no reply may have left the bus already.
	if c.conn.BusObject().Call(daemon+".GetConnectionUnixUser", 0, c.sender).Store(&user) == nil {
		by = fmt.Sprintf("an application of user %d", user)
	}
	return c.decide(func() (reason.Entry, error) {
		return c.service.device.Approve(c.ctx, statement.Generation(generation), by)
	})
}

func (c *call) confirm([]any) ([]any, error) {
	return c.decide(func() (reason.Entry, error) { return c.service.device.Confirm(c.ctx) })
}

func (c *call) checkIn([]any) ([]any, error) {
	_, err := c.decide(func() (reason.Entry, error) {
		return reason.Entry{}, c.service.device.CheckIn(c.ctx)
	})
	return nil, err
}

// decide fails where the command would exit with other than 0. The properties show the outcome before the reply does.
func (c *call) decide(act func() (reason.Entry, error)) ([]any, error) {
	c.service.calls.RLock()
	defer c.service.calls.RUnlock()
	if err := c.ctx.Err(); err != nil {
		return nil, refusal(reason.Failure.Because("the agent is stopping").Then("try again"))
	}
	answer, err := act()
	c.service.show(c.ctx, true)
	if err != nil {
		return nil, refusal(reason.Of(err))
	} else if answer.Code != "" && answer.Code.Exit() != reason.ExitOK {
		return nil, refusal(&answer.Reason)
	}
	return []any{string(answer.Decision), text(answer.Text)}, nil
}

// refusal names the error after the reason's code: below-mark is BelowMark.
func refusal(why *reason.Reason) error {
	name := []byte(Name + ".Error.")
	upper := true
	for _, letter := range []byte(why.Code) {
		// A code may come from the fleet, and a bus drops whoever sends a malformed name.
		isLetter := letter >= 'a' && letter <= 'z'
		if isLetter && upper {
			letter -= 'a' - 'A'
		}
		if upper = !isLetter; isLetter {
			name = append(name, letter)
		}
	}
	if name[len(name)-1] == '.' || len(name) > maxNameBytes {
		name = []byte(Name + ".Error.Failure")
	}
	message := why.Text
	if why.Next != "" {
		message += " (next: " + why.Next + ")"
	}
	return dbus.NewError(string(name), []any{text(message)})
}

// maxNameBytes is the limit of D-Bus.
const maxNameBytes = 255

func standardError(name, format string, args ...any) error {
	return dbus.NewError(daemon+".Error."+name, []any{fmt.Sprintf(format, args...)})
}
