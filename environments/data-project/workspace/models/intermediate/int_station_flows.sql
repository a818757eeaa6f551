with moves as (
    select from_station as station_id, 1 as departed, 0 as arrived from {{ ref('stg_rides') }}
    union all
    select to_station, 0, 1 from {{ ref('stg_rides') }}
)
select station_id, sum(departed) as departures, sum(arrived) as arrivals
from moves
group by station_id
