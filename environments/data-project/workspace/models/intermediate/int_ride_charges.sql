-- Each started minute past the plan's free ones is charged.
select
    rides.ride_id,
    rides.rider_id,
    rides.bike_id,
    rides.from_station,
    rides.month,
    riders.plan,
    max(0, rides.minutes - tariffs.free_minutes) * tariffs.cents_a_minute / 100.0 as charge_eur
from {{ ref('stg_rides') }} as rides
join {{ ref('stg_riders') }} as riders using (rider_id)
join {{ ref('tariffs') }} as tariffs using (plan)
