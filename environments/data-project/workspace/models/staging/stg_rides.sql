-- A ride of under a minute is a failed unlock.
select
    id as ride_id,
    rider as rider_id,
    bike as bike_id,
    from_station,
    to_station,
    substr(day, 1, 7) as month,
    (seconds + 59) / 60 as minutes
from {{ source('app', 'rides') }}
where seconds >= 60
