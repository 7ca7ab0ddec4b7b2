package reason

// ZoneUnreadable keeps a device's windows closed.
var ZoneUnreadable = define("zone-unreadable", ExitFailure,
	"The time zone of the windows cannot be read, so none of them opens.", `install the zone's file, or set time_zone to a POSIX rule such as "JST-9"`)
