package ratelimit

import (
	"bytes"
	"encoding/json"
	"runtime"
)

// What Go spends on decoded JSON, in bytes. The smallest map has room for eight members,
// so a list of tiny objects takes more than fifty times its text.
const (
	perObject = 336
	perValue  = 48
	// copies is how often a text is in memory at once: as it came, decoded, and encoded for the store and the reply.
	copies = 6
)

// MemoryCost estimates the memory that it takes to handle some JSON. It errs on the high side, since it also
// counts what is inside strings or escaped: a string may hold JSON that is decoded in turn.
func MemoryCost(data []byte) int64 {
	count := func(marks ...string) (n int64) {
		for _, mark := range marks {
			n += int64(bytes.Count(data, []byte(mark)))
		}
		return n
	}
	return copies*int64(len(data)) + perObject*count("{", `\u007b`, `\u007B`, "%7b", "%7B") + perValue*count("[", ",", ":")
}

// DecodedSize estimates the memory that the objects and lists of some JSON take, or those of an event stream.
func DecodedSize(data []byte) (size int64) {
	inString, escaped := false, false
	for _, b := range data {
		switch {
		case b == '\n', b == '\r': // no string spans lines, so a stream's comment hides nothing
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

// measure gives about the length of a decoded value's JSON, and about its [MemoryCost].
func measure(value any) (length, weight int64) {
	add := func(l, w int64) { length, weight = length+l, weight+w }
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
	return length + 1, weight + perValue
}

// hugeWeight is that past which one piece of work's garbage matters to the whole process.
const hugeWeight = 48 << 20

// CollectGarbage frees what huge work has left behind. It comes before that work's memory is given to the next,
// which would otherwise decode faster than a busy collector can follow.
func CollectGarbage(weight int64) {
	if weight > hugeWeight {
		runtime.GC()
	}
}
