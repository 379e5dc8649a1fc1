package kernel

import "github.com/doorsill/doorsill/api"

func checkHalts(halts []api.Halt, connector string) []api.Reason {
	for _, h := range halts {
		if h.Connector == api.Everything || h.Connector == connector {
			return []api.Reason{reason(api.Halted, "sending has been halted since %s%s", formatTime(h.At), messageSuffix(h.Note))}
		}
	}
	return nil
}
