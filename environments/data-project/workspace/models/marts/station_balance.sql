-- A positive surplus means that bikes pile up there.
select stations.station_name, flows.arrivals - flows.departures as surplus, stations.docks
from {{ ref('int_station_flows') }} as flows
join {{ ref('stg_stations') }} as stations using (station_id)
