package ratelimit

import (
	"bytes"
	"encoding/json"
	"runtime"
)

// These are the bytes that Go uses for decoded JSON. The smallest map has room for eight entries, so a list of tiny
// objects takes more than fifty times the size of its text.
const (
	perObject = 336
	perValue  = 48
	// copies is how many copies of a text are in memory at once: as received, decoded, and encoded for the store and
	// the reply.
	copies = 6
)

// MemoryCost estimates the memory needed to handle some JSON. It overestimates, because it also counts punctuation that
// is escaped or inside strings: a string may hold JSON that is decoded in turn.
func MemoryCost(data []byte) int64 {
	count := func(marks ...string) (n int64) {
		for _, mark := range marks {
			n += int64(bytes.Count(data, []byte(mark)))
		}
		return n
	}
	return copies*int64(len(data)) + perObject*count("{", `\u007b`, `\u007B`, "%7b", "%7B") + perValue*count("[", ",", ":")
}

// DecodedSize estimates the memory that the objects and lists in some JSON, or in an event stream, take once decoded.
func DecodedSize(data []byte) (size int64) {
	inString, escaped := false, false
	for _, b := range data {
		switch {
		case b == '\n', b == '\r': // strings end at a line break, so a quote in a stream's comment hides nothing
			inString, escaped = false, false
		case escaped:
			escaped = false
		case b == '"':
			inString = !inString
		case inString:
			escaped = b == '\\'
		case b == '{':
			size += perObject
		case b == '[', b == ',':
			size += perValue
		}
	}
	return size
}

// measure estimates the length of a decoded value's JSON, and its [MemoryCost].
func measure(value any) (length, cost int64) {
	add := func(l, w int64) { length, cost = length+l, cost+w }
	switch v := value.(type) {
	case string:
		add(int64(len(v))+2, copies*int64(len(v)))
	case json.Number:
		add(int64(len(v)), copies*int64(len(v)))
	case []any:
		for _, item := range v {
			add(measure(item))
		}
	case map[string]any:
		add(2, perObject)
		for key, member := range v {
			add(measure(key))
			add(measure(member))
		}
	}
	return length + 1, cost + perValue
}

// gcThreshold is the memory cost above which one task's garbage matters to the whole process.
const gcThreshold = 48 << 20

// CollectGarbage runs the garbage collector if a finished task had a very high memory cost. Call it before releasing
// that task's memory. Otherwise the next task would decode faster than a busy collector can free.
func CollectGarbage(cost int64) {
	if cost > gcThreshold {
		runtime.GC()
	}
}
