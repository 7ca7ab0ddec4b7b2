package fleet

// Imported is the result of importing a device list.
type Imported struct {
	Added     int `json:"added"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	// Labels are the label keys that the header named.
	Labels []string `json:"labels"`
}
